// The token goes in a header, which no other site can make a browser send.

export const setToken = (token) => sessionStorage.setItem("token", token);

// request throws the server's problem, with the status added.
export async function request(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const utf8 = token && String.fromCharCode(...new TextEncoder().encode(token));
  const response = await fetch("api/" + path, { ...options, headers: token ? { Authorization: "Bearer " + utf8 } : {} });
  if (response.ok) return response;
  throw { status: response.status, ...(await response.json().catch(() => ({ cause: `the answer was ${response.status}` }))) };
}

export const json = async (path, options) => (await request(path, options)).json();

export async function* lines(path, signal) {
  const reader = (await request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const whole = (rest + chunk.value).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
