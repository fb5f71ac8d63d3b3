// What the page uses of the libraries that cmake/web.cmake serves under vendor/. Each defines one global.

declare module "*/vendor/highlight.js";

interface MarkdownToken {
  type: string;
  raw: string;
  text?: string;
  href?: string;
  lang?: string;
  tokens?: MarkdownToken[];
}

declare const marked: {
  use(options: object): void;
  lexer(text: string): MarkdownToken[];
  parser(tokens: MarkdownToken[]): string;
  walkTokens(tokens: MarkdownToken[], visit: (token: MarkdownToken) => void): void;
};

declare const DOMPurify: {
  sanitize(html: string, options: { RETURN_DOM_FRAGMENT: true; [name: string]: unknown }): DocumentFragment;
};

declare const hljs: {
  configure(options: object): void;
  getLanguage(name: string): object | undefined;
  highlight(language: string, code: string, ignoreIllegals: boolean): { value: string };
};
