// Conveniences only: every page works without them.
"use strict";

function showTimesInOwnZone() {
  const format = new Intl.DateTimeFormat(undefined, {
    weekday: "short", day: "numeric", month: "short", year: "numeric",
    hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
  });
  for (const time of document.querySelectorAll("time")) {
    time.title = `In the course's zone: ${time.textContent}`;
    time.textContent = format.format(new Date(time.dateTime));
  }
}

// A second click must not use up a second attempt.
function guardForms() {
  const enable = (on) => document.querySelectorAll("form button").forEach((b) => (b.disabled = !on));
  addEventListener("pageshow", () => enable(true));
  addEventListener("submit", (event) => {
    const question = event.target.dataset.confirm;
    if (question && !confirm(question)) return event.preventDefault();
    enable(false);
    setTimeout(() => enable(true), 10_000); // in case the upload was stopped
  });
}

function acceptDrops(form) {
  const input = form.elements.file;
  const checkSize = () => {
    const tooLarge = input.files[0]?.size > input.dataset.mostMb * 1e6;
    input.setCustomValidity(tooLarge ? `This file is larger than ${input.dataset.mostMb} MB.` : "");
  };
  input.addEventListener("change", checkSize);
  form.addEventListener("dragover", (event) => {
    event.preventDefault();
    form.classList.add("over");
  });
  form.addEventListener("dragleave", () => form.classList.remove("over"));
  form.addEventListener("drop", (event) => {
    event.preventDefault();
    form.classList.remove("over");
    input.files = event.dataTransfer.files;
    checkSize();
    form.requestSubmit();
  });
}

function showProgress({ done, total }) {
  if (!total) return;
  Object.assign(document.querySelector("progress"), { max: total, value: done });
  document.querySelector("#count").textContent = `${done} of ${total} done.`;
}

// Often at first, as most answers take under a second, and seldom when the queue is long.
async function watch({ watch: address, stage, everyMs }) {
  const longest = stage === "running" ? 500 : 10_000;
  for (let waited = 0; ; ) {
    const pause = Math.min(Math.max(everyMs, waited / 10), longest);
    await new Promise((resume) => setTimeout(resume, pause));
    waited += pause;
    const answer = await fetch(address).catch(() => null); // the site may be restarting
    if (answer?.status === 401) return;
    if (!answer?.ok) continue;
    const now = await answer.json();
    if (now.stage === stage) showProgress(now);
    else if (!document.querySelector("#file")?.files.length) return location.reload();
  }
}

// Reloading then repeats no upload, and a personal link leaves the address bar and the history.
history.replaceState(null, "", document.documentElement.dataset.address ?? location.href);
showTimesInOwnZone();
guardForms();
document.querySelectorAll("form.drop").forEach(acceptDrops);
document.querySelectorAll("[data-watch]").forEach((element) => watch(element.dataset));
