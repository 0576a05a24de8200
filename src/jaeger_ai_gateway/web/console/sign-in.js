// What the page asks before it can start: a token, and a tenant.

import { el, fill, form, problem } from "./dom.js";
import { BASE, Failure, request, standingHeaders } from "./gateway.js";

const TENANT_KEY = `jaeger-ai-gateway${BASE}:tenant`;

/** Resolves once the gateway has traded a token for its cookie. */
export function signIn() {
  const token = el("input", { type: "password", required: true, autocomplete: "current-password" });
  const hint = "This gateway needs a token. Its operator has one for you.";
  return ask("Sign in", hint, el("label", {}, "Token", token), async () => {
    const authorization = `Bearer ${headerValue(token.value.trim().replace(/^bearer\s+/i, ""), "token")}`;
    await request("/api/ai/sign-in", { method: "POST", headers: { authorization } }).catch((error) => {
      throw error.status === 401 ? new Failure(error.message, "Check that you copied all of it.") : error;
    });
  });
}

export async function signOut() {
  await request("/api/ai/sign-out", { method: "POST" });
  location.assign(location.pathname);
}

/** Settles on the tenant that every request then names. Resolves with it, or with nothing if tenancy is off. */
export async function chooseTenant({ tenant_header: header, caller: { tenants } }) {
  if (!header) return undefined;
  let tenant = tenants?.length === 1 ? tenants[0] : sessionStorage.getItem(TENANT_KEY);
  if (!tenant || (tenants && !tenants.includes(tenant))) {
    const options = tenants?.map((name) => new Option(name));
    const field = el(options ? "select" : "input", { required: true }, options);
    await ask(
      "Choose a tenant",
      "You will see the traces of one tenant at a time.",
      el("label", {}, "Tenant", field),
      async () => {
        tenant = headerValue(field.value.trim(), "tenant");
        const ping = { jsonrpc: "2.0", id: 1, method: "ping" };
        await request("/api/ai/mcp/", { json: ping, headers: { [header]: tenant, accept: "application/json" } }).catch(
          (error) => {
            throw new Failure(error.message);
          },
        );
      },
    );
    sessionStorage.setItem(TENANT_KEY, tenant);
  }
  standingHeaders[header] = tenant;
  return tenant;
}

/** Starts the page afresh, so that nothing of one tenant is carried into another's chat. */
export function leaveTenant() {
  sessionStorage.removeItem(TENANT_KEY);
  location.assign(location.pathname);
}

function headerValue(text, what) {
  if (!/^[ -~]+$/.test(text)) throw new Failure(`A ${what} is made of printable ASCII characters.`);
  return text;
}

/** Shows one question in place of the page, until `accept` succeeds. */
function ask(title, hint, field, accept) {
  return new Promise((resolve) => {
    const outcome = el("div");
    const card = form(
      "form.card",
      () => accept().then(resolve, (error) => fill(outcome, problem(error))),
      el("img", { src: `${BASE}/api/ai/console/icon.svg`, alt: "", width: 40, height: 40 }),
      el("h1", {}, title),
      el("p.muted", {}, hint),
      field,
      outcome,
      el("button.primary", { type: "submit" }, "Continue"),
    );
    fill(document.body, el("main.gate", {}, card));
    field.control.focus();
  });
}
