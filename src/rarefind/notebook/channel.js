// How the page reaches rarefind from a notebook: through the widget that holds its frame. See web/static/channel.js.

export const { scope, WORDS, carry } = frameElement.rarefind;
