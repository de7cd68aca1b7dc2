import {
  AbstractChat,
  type ChatState,
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage,
} from "ai";

/** What `useChat` wraps, with plain state in place of React's. */
export class Chat extends AbstractChat<UIMessage> {
  constructor(url: string, name = "olga") {
    const state: ChatState<UIMessage> = {
      ...{ status: "ready", error: undefined, messages: [], snapshot: (value) => structuredClone(value) },
      pushMessage: (message) => void state.messages.push(message),
      popMessage: () => void state.messages.pop(),
      replaceMessage: (index, message) => void state.messages.splice(index, 1, message),
    };
    const headers = { authorization: `Bearer ${name}-secret` };
    const transport = new DefaultChatTransport({ api: `${url}/api/chat`, headers });
    super({
      id: "chat-1",
      state,
      transport,
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    });
  }

  get parts(): UIMessage["parts"] | undefined {
    return this.lastMessage?.parts;
  }
}
