const PERIOD_MILLISECONDS = 1000;

function size(bytes) {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;
}

// Such as "0–3, 7".
function ranges(numbers) {
  const starts = numbers.filter((number) => !numbers.includes(number - 1));
  const ends = numbers.filter((number) => !numbers.includes(number + 1));
  return starts.map((start, i) => (start === ends[i] ? start : `${start}–${ends[i]}`)).join(", ");
}

function gauge(name, share, text) {
  const meter = Object.assign(element("meter", ""), { value: share, ariaLabel: name });
  return element("p", "gauge quiet", name, meter, element("span", "", text));
}

function heading(name, state) {
  return element("div", "row", element("h3", "", name), element("span", "quiet", state));
}

// A counter starts again with its process.
function rate(now, before, seconds) {
  return before === undefined ? 0 : Math.max(now - before, 0) / seconds;
}

function modelCard(model, before, seconds) {
  const figures = [`${model.running} running`, `${model.waiting} waiting`];
  if (["chat", "completion"].includes(model.kind)) {
    const speed = rate(model.generated_tokens, before?.generated_tokens, seconds);
    figures.push(`${speed.toFixed(0)} tokens/s`, `${model.pages_in_use} pages`);
  }
  const state = model.obstacle ? element("p", "error", model.obstacle) : element("p", "quiet", figures.join(" · "));
  return element("div", "card", heading(model.name, model.kind), state);
}

function workerCard(worker, before, seconds, models) {
  if (worker.is_lost) return element("div", "card lost", heading(worker.address, "lost"));
  const parts = models.flatMap((model) =>
    model.parts
      .filter((part) => part.worker === worker.address)
      .map((part) => {
        const layers = part.layers.length > 0 ? `layers ${ranges(part.layers)}, ` : "";
        return element("p", "", `${model.name}: ${layers}${size(part.weight_bytes)}`);
      }),
  );
  const earlier = before?.is_lost ? undefined : before?.cpu_microseconds;
  const load = Math.min(rate(worker.cpu_microseconds, earlier, seconds) / 1e6 / worker.threads, 1);
  return element(
    "div",
    "card",
    heading(worker.address, `${worker.threads} thread${worker.threads === 1 ? "" : "s"}`),
    ...parts,
    gauge("Memory", worker.rss_bytes / worker.memory_bytes, `${size(worker.rss_bytes)} of ${size(worker.memory_bytes)}`),
    gauge("Load", load, `${(load * 100).toFixed(0)}%`),
  );
}

function showCluster(status, last) {
  const seconds = (status.time - last.time) / 1000;
  offerForChat(status.models.filter((model) => model.kind === "chat").map((model) => model.name));
  byId("models").replaceChildren(...status.models.map((model, i) => modelCard(model, last.models[i], seconds)));
  byId("workers").replaceChildren(
    ...status.workers.map((worker, i) => workerCard(worker, last.workers[i], seconds, status.models)),
  );
}

for (let last = { models: [], workers: [] }; ; ) {
  try {
    const status = { ...(await (await ask("status")).json()), time: performance.now() };
    showCluster(status, last);
    last = status;
    byId("trouble").textContent = "";
  } catch (failure) {
    byId("trouble").textContent = failure instanceof TypeError ? "the server does not answer" : failure.message;
  }
  await new Promise((wake) => setTimeout(wake, PERIOD_MILLISECONDS));
}
