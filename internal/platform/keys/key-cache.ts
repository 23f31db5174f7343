import { messageOf, Unavailable, UserError } from '../../runtime/api/errors.ts';
import type { Log } from '../../runtime/api/telemetry.ts';
import { hashOf, type Key, keysVersion, LOCKED_OUT, withKeys } from './keys.ts';

/** Keys take effect, and end, within a second. */
const CHECK_INTERVAL_MS = 250;

/** The gateway's copy of the valid keys, read again whenever their files change. It fails closed. */
export class KeyCache {
  readonly #dataDir: string;
  readonly #log: Log;
  /** Valid keys by their token, to avoid hashing on each request. */
  readonly #found = new Map<string, Key>();
  #valid = new Map<string, Key>();
  #required = false;
  #unreadable = false;
  #version = '';
  #checkedAt = 0;

  constructor(dataDir: string, log: Log) {
    this.#dataDir = dataDir;
    this.#log = log;
    try {
      // Makes the files first, so that the version which is read stays current.
      withKeys(dataDir, () => {});
      this.#reloadIfChanged();
    } catch (error) {
      throw new UserError(this.#explain(error));
    }
  }

  get required(): boolean {
    this.#refresh();
    return this.#required || this.#unreadable;
  }

  /** Throws `Unavailable` while the keys cannot be read. */
  find(token: string): Key | undefined {
    this.#refresh();
    if (this.#unreadable) throw new Unavailable("the API keys cannot be read; the gateway's log says why");
    let key = this.#found.get(token);
    if (!key) {
      key = this.#valid.get(hashOf(token));
      if (key) this.#found.set(token, key);
    }
    return key;
  }

  /** For a change that this process has made, so that it holds for the very next request. */
  reload(): void {
    this.#checkedAt = 0;
    this.#version = '';
  }

  #refresh(): void {
    const now = Date.now();
    if (Math.abs(now - this.#checkedAt) <= CHECK_INTERVAL_MS) return;
    this.#checkedAt = now;
    try {
      this.#reloadIfChanged();
      this.#unreadable = false;
    } catch (error) {
      if (!this.#unreadable) this.#log.error({}, this.#explain(error));
      this.#unreadable = true;
    }
  }

  #reloadIfChanged(): void {
    const version = keysVersion(this.#dataDir);
    if (version === this.#version && !this.#unreadable) return;
    const wasLockedOut = this.#lockedOut;
    withKeys(this.#dataDir, (keys) => {
      this.#required ||= keys.required;
      this.#valid = keys.valid();
    });
    this.#found.clear();
    this.#version = version;
    if (this.#lockedOut && !wasLockedOut) this.#log.error({}, LOCKED_OUT);
  }

  get #lockedOut(): boolean {
    return this.#required && this.#valid.size === 0;
  }

  #explain(error: unknown): string {
    return (
      `The API keys cannot be read: ${messageOf(error).replace(/\.$/, '')}. If keys.db is damaged, copy it from a ` +
      'backup, or move it away and run "quadrille keys add --operator".'
    );
  }
}
