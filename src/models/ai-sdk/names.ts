// Ids that name a provider package: `@scope/package:model`, or `npm:package:model` for a package with no scope.

/** Paths and URLs do not match, so an id can name nothing but an installed package. */
const PACKAGE_ID = /^(?:npm:|(?=@))((?:@\w[\w.-]*\/)?\w[\w.-]*(?:\/\w[\w.-]*)*):\s*(\S.*?)\s*$/;

/** What people call the clouds that have no built-in provider. */
const CLOUDS: readonly (readonly [RegExp, string])[] = [
  [/^(aws|amazon|(aws-|amazon-)?bedrock)$/i, "@ai-sdk/amazon-bedrock"],
  [/^(google-)?vertex(.?ai)?$/i, "@ai-sdk/google-vertex"],
  [/^(gemini|google(.?(gen|generative).?ai)?)$/i, "@ai-sdk/google"],
  [/^azure(.?openai)?$/i, "@ai-sdk/azure"],
];

/** `specifier` may have a subpath. `name` may hold colons of its own, as Bedrock's names do. */
export function parsePackageId(id: string): { specifier: string; name: string } | undefined {
  const [, specifier, name] = PACKAGE_ID.exec(id) ?? [];
  return specifier && name ? { specifier, name } : undefined;
}

/** The package that `specifier` is in, without the subpath. */
export function packageOf(specifier: string): string {
  return specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
}

/** A sentence with the package that `name` probably means, or else "". */
export function suggestPackage(name: string): string {
  const meant = CLOUDS.find(([pattern]) => pattern.test(name.replace(/^@?ai-?sdk\//, "")))?.[1];
  return meant && meant !== name ? ` Did you mean "${meant}"?` : "";
}

/** What is wrong with an id that seems meant for a package, but does not parse. `undefined` for any other id. */
export function explainPackageId(id: string): string | undefined {
  if (!/^(@|npm:|ai-?sdk[/:])/.test(id)) return undefined;
  const examples = '"@ai-sdk/google:gemini-3-flash" or "npm:some-provider:model"';
  return `${JSON.stringify(id)} must be a package with no version, a colon and a model, such as ${examples}.`;
}
