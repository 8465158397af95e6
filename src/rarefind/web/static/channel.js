// How the page reaches rarefind when `rarefind label` serves it. A notebook puts its own module in this one's place.

/** Names what this page's row numbers refer to. The address holds the run's secret, so another run starts afresh. */
export const scope = location.pathname;

export const WORDS = {
  slow: "rarefind has not replied yet. Look at its terminal.",
  stopped: "rarefind has stopped. Every confirmed answer is safe: run the same command again to resume.",
};

/** Resolves to a Response, and fails if nobody is there. */
export const carry = (name, body) => fetch(`api/${name}`, { method: "POST", body });
