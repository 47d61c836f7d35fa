// What all pages share. Text reaches a page only as text nodes, never as markup.
const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The kind is a class of style.css: good, warning, error, or none.
function card(kind, headline, ...details) {
  return element("div", { className: `card ${kind}` }, element("strong", {}, headline), ...details);
}

function errorCard(headline, detail, retry) {
  const again = retry ? [element("button", { type: "button", onclick: () => retry() }, "Try again")] : [];
  return card("error", headline, detail, ...again);
}

// The token lasts as long as the tab. A browser that forbids storage asks again after a reload.
const session = { token: "", signingIn: null };
try { session.token = sessionStorage.getItem("vlmcal-token") ?? ""; } catch {}

function signIn() {
  session.signingIn ??= new Promise((resolve) => {
    const input = element("input", { id: "token", type: "password", autocomplete: "current-password", required: true });
    const fault = element("div", { role: "alert" });
    const refuse = (why) => fault.replaceChildren(card("error", "That token is wrong", why));
    const form = element("form", { id: "login" }, element("h1", {}, "Sign in"),
      element("label", {}, "Access token ", input), element("button", {}, "Continue"), fault);
    if (session.token) refuse("Type it again, or ask whoever runs this server for it.");
    form.onsubmit = (event) => {
      event.preventDefault();
      const odd = input.value.trim().match(/[^ -~]/u);
      if (odd) return refuse(`It has the character ${odd[0]} which no token has. Keyboards and mail programs often curl quotes and lengthen dashes: type the plain one.`);
      session.token = input.value.trim();
      try { sessionStorage.setItem("vlmcal-token", session.token); } catch {}
      form.remove();
      document.body.classList.remove("signing-in");
      session.signingIn = null;
      resolve();
    };
    document.body.classList.add("signing-in");
    document.body.append(form);
    input.focus();
  });
  return session.signingIn;
}

// Resolves to the reply's JSON, or with `blob` to a Blob. The other options are fetch's.
// Where the server wants a token, it asks for one and sends the request again.
// It throws an Error with a message for people, and a `status` that is 0 without a reply.
async function call(path, { json, blob = false, ...options } = {}) {
  const fail = (status, message) => { throw Object.assign(new Error(message), { status }); };
  const unreachable = () => fail(0, "The server cannot be reached. Check your connection, and that it is running.");
  for (;;) {
    const token = session.token;
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    if (json !== undefined) {
      headers["Content-Type"] = "application/json";
      options.body = JSON.stringify(json);
    }
    const response = await fetch(path, { ...options, headers }).catch(unreachable);
    if (response.status === 204) return null;
    if (response.ok) return (blob ? response.blob() : response.json()).catch(unreachable);
    if (response.status !== 401) {
      const { detail } = await response.json().catch(() => ({}));
      fail(response.status, typeof detail === "string" ? detail : `The server refused this request, with status ${response.status}.`);
    }
    if (token === session.token) await signIn();
  }
}

// Calls `handle` with each key in lower case, but not one that is held, typed into a field, or the browser's.
function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    const isOthers = event.ctrlKey || event.metaKey || event.altKey || event.target.matches?.("input, textarea, select");
    if (!event.repeat && !isOthers && !session.signingIn) handle(event.key.toLowerCase(), event);
  });
}

// The links between the pages of a server that keeps a log. `here` is "./", "review" or "monitor".
function navigation(here) {
  const links = Object.entries({ "./": "Decide", review: "Review", monitor: "Monitor" });
  return element("nav", {}, ...links.map(([href, name]) => element("a", { href, ariaCurrent: href === here ? "page" : null }, name)));
}
