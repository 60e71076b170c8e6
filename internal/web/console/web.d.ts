// Types that the JSDoc comments in web/ use without an import. `npm run types` makes openapi.d.ts from ../api/openapi.json.

import type { components, paths } from './openapi.js';

type Operation<M extends Method, R extends string> = paths[`/api/v1${R}` & keyof paths][M];
type Content<T> = T extends { content: { 'application/json': infer Body } } ? Body : null;
type Given<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;

/** A form gives every value as text, and a query parameter that is null or false is left out. */
type Query<T> = { [Name in keyof T]?: T[Name] | string | null | false };
type Path<T> = { [Name in keyof T]: T[Name] | string };

declare global {
  /** Schemas['Topic'] is the JSON of that name in openapi.json. */
  type Schemas = components['schemas'];

  type Method = 'get' | 'post' | 'patch' | 'delete';

  /** A Route is a path of openapi.json that takes the method, without /api/v1. */
  type Route<M extends Method> = {
    [P in keyof paths]: paths[P][M] extends { responses: unknown } ? (P extends `/api/v1${infer R}` ? R : never) : never;
  }[keyof paths];

  /** RouteParameters are those of the path and those of the query, together. */
  type RouteParameters<M extends Method, R extends string> =
    Operation<M, R> extends { parameters: { path?: infer P; query?: infer Q } } ? Path<Given<P>> & Query<Given<Q>> : never;

  type RequestBody<M extends Method, R extends string> =
    Operation<M, R> extends { requestBody?: infer Body } ? Content<NonNullable<Body>> : never;

  /** An Answer is the JSON of a request that succeeded, or null if it has none. */
  type Answer<M extends Method, R extends string> =
    Operation<M, R> extends { responses: infer All } ? Content<All[keyof All & (200 | 201 | 202 | 204)]> : never;

  /** A Child is what an element can hold. Null, undefined, false and the empty string stand for nothing. */
  type Child = Node | string | number | false | null | undefined | readonly Child[];

  type Handlers = { [Type in keyof HTMLElementEventMap as `on${Type}`]?: (event: HTMLElementEventMap[Type]) => unknown };

  type Attributes = Handlers & {
    style?: Record<string, string | number>;
    key?: string | number | null;
    class?: string | false | null;
    [name: string]: unknown;
  };

  /** ElementOf<'td.num'> is the element that the selector makes. */
  type ElementOf<Selector extends string> = Selector extends `${infer Tag}.${string}` ? ElementOf<Tag>
    : Selector extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Selector]
    : Selector extends keyof SVGElementTagNameMap ? SVGElementTagNameMap[Selector]
    : HTMLElement;

  type Tone = 'ok' | 'warn' | 'bad' | 'info';

  /** A Figure is null, absent or negative when it is not known. */
  type Figure = number | null | undefined;

  /** A Column's class may be 'num', which aligns figures. One without a title holds actions. */
  type Column<Row> = { title?: string; class?: string; cell: (row: Row) => Child };

  /** A Visit is what a page is given. Its signal aborts when the user leaves the page. */
  type Visit = { signal: AbortSignal; query: URLSearchParams };
  type TopicVisit = Visit & { topic: string; tab?: string };
}
