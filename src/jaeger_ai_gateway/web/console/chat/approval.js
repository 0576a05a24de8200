// Asks the user whether a tool may run, showing exactly what it would get.

import { el, fill, problem } from "../dom.js";
import { pretty } from "../format.js";

// Invisible characters, and those that reorder text, could make arguments read as what they are not.
const DECEPTIVE = /[\p{Cf}\u2028\u2029]/gu;

export class Approval {
  #actions;

  /** `answer` takes true or false. No button takes the focus: a key meant for the composer must not approve. */
  constructor({ toolName, arguments: given }, answer) {
    const decide = async (approved) => {
      this.#close(approved ? "You approved this call." : "You refused this call.");
      await answer(approved).catch((error) => fill(this.#actions, problem(error)));
    };
    this.#actions = el(
      "div.actions",
      {},
      el("button", { onclick: () => decide(false) }, "Refuse"),
      el("button.primary", { onclick: () => decide(true) }, "Approve"),
    );
    const spelledOut = pretty(given).replace(DECEPTIVE, (character) => `\\u{${character.codePointAt(0).toString(16)}}`);
    this.element = el(
      "div.approval.is-open",
      { role: "group", "aria-label": "Approval" },
      el("p", { role: "alert" }, "The agent asks to run ", el("code", {}, toolName), " with:"),
      el("pre", {}, spelledOut),
      this.#actions,
    );
  }

  /** The call has ended, with or without an answer. */
  expire() {
    if (this.element.classList.contains("is-open")) this.#close("Not answered, so the call did not run.");
  }

  #close(outcome) {
    this.element.classList.remove("is-open");
    fill(this.#actions, el("span.muted", {}, outcome));
  }
}
