// A real OpenID Connect provider on loopback. Its one argument is the client's callback address.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

const PEOPLE = {
  hana: { name: "Hana Novák", email: "hana@example.com", realm_access: { roles: ["hr", "hr-admins"] } },
  sam: { given_name: "Sam", family_name: "Okafor", email: "sam@example.com", realm_access: { roles: [] } },
  // How Microsoft Entra marks someone in more groups than it will list.
  busy: { hasgroups: true },
};
// The package's own pages load a font from another host.
const LOGIN = `<!doctype html><title>Example ID</title><form method="post"><label>Login <input name="login"></label>
  <button>Continue</button></form>`;

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Not the server's own host name, so that the browser treats the way back as coming from another site.
const issuer = `http://localhost:${server.address().port}`;
const provider = new Provider(issuer, {
  clients: [{ client_id: "keepwell", client_secret: "a secret+", redirect_uris: [process.argv.at(-1)] }],
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  cookies: { keys: ["test"] },
  pkce: { required: () => true },
  features: { devInteractions: { enabled: false } },
  claims: { profile: ["name", "given_name", "family_name", "realm_access", "hasgroups"], email: ["email"] },
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, ...PEOPLE[sub] }) }),
  renderError: (context, error) => void (context.body = JSON.stringify(error)),
});

async function interact(request, response) {
  if (request.method === "GET") return response.setHeader("content-type", "text/html").end(LOGIN);
  const accountId = new URLSearchParams(await text(request)).get("login");
  if (!PEOPLE[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: "keepwell" });
  grant.addOIDCScope("openid profile email");
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const handle = provider.callback();
server.on("request", (request, response) =>
  (request.url.startsWith("/interaction/") ? interact : handle)(request, response));
console.log(`issuer ${issuer}`);
