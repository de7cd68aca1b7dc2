import { Chat } from "@ai-sdk/react";
import { convertToModelMessages, DefaultChatTransport, validateUIMessages } from "ai";
import { serve } from "./shop.js";

await serve({
  /** `Chat` is all of `useChat` but its subscription to React. */
  async *chat(turns) {
    const headers = { authorization: `Bearer ${process.env.CHAT_TOKEN}` };
    const transport = new DefaultChatTransport({ api: process.env.CHAT_URL, headers });
    let chat = new Chat({ transport });
    for (const text of turns) {
      await chat.sendMessage({ text });
      if (chat.error) throw chat.error;
      yield chat.lastMessage.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("");

      // An app saves the messages, and validates them when the page is opened again.
      const messages = await validateUIMessages({ messages: JSON.parse(JSON.stringify(chat.messages)) });
      await convertToModelMessages(messages);
      chat = new Chat({ id: chat.id, messages, transport });
    }
  },
});
