// What the page uses of the libraries that cmake/web.cmake serves under vendor/. Each defines one global.

declare module "*/vendor/highlight.js";
declare module "*/vendor/katex.js";

interface MarkdownToken {
  type: string;
  raw: string;
  text?: string;
  href?: string;
  lang?: string;
  tokens?: MarkdownToken[];
}

interface MarkdownTable {
  raw: string;
  header: unknown[];
}

declare const marked: {
  Tokenizer: { prototype: { table(source: string): MarkdownTable | undefined } };
  use(options: object): void;
  lexer(text: string): MarkdownToken[];
  parser(tokens: MarkdownToken[]): string;
  walkTokens(tokens: MarkdownToken[], visit: (token: MarkdownToken) => void): void;
};

declare const DOMPurify: {
  sanitize(html: string, options: { RETURN_DOM_FRAGMENT: true; [name: string]: unknown }): DocumentFragment;
};

interface KatexNode {
  attributes?: { style?: string };
  children?: KatexNode[];
  toNode(): HTMLElement;
}

declare const katex: {
  __renderToDomTree(tex: string, options: object): KatexNode;
};

declare const hljs: {
  configure(options: object): void;
  getLanguage(name: string): object | undefined;
  highlight(language: string, code: string, ignoreIllegals: boolean): { value: string };
};
