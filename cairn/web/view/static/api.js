// Calls to the server. The token arrives in the address's fragment and leaves the address bar at once.

export async function call(name, parameters = {}) {
  const headers = { Authorization: `Bearer ${localStorage.token ?? ""}` };
  const reply = await fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(parameters) })
    .then((response) => response.json())
    .catch(() => ({
      error: { message: "Cairn is not answering", hint: "See the terminal, or start it again with `cairn ui`." },
    }));
  if (reply.error) throw reply.error;
  return reply;
}

export async function signIn() {
  if (!location.hash.startsWith("#token=")) return;
  localStorage.token = location.hash.slice("#token=".length);
  history.replaceState(null, "", "/");
  await call("token").then(
    (reply) => (localStorage.token = reply.token),
    () => localStorage.removeItem("token"),
  );
}
