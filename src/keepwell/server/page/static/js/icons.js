import { el } from "./dom.js";

const PATHS = {
  alert: "M12 4 3 20h18zM12 10v4M12 17v.01",
  chart: "M4 20h16M7 16v-5M12 16V5M17 16V9",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM15 9V4H4v11h5",
  down: "M8 13V4H4v9zM8 13l4 7.5c2 0 2.5-1.5 2-3.5l-.5-2H19c1 0 1.7-1 1.5-2l-1.5-7c-.2-1.2-1-2-2-2H8",
  edit: "M4 20l1-4.5L16 4.5 19.5 8 8.5 19zM13.5 7l3.5 3.5",
  history: "M12 3.5a8.5 8.5 0 1 0 0 17 8.5 8.5 0 0 0 0-17zM12 7.5V12l3 2",
  inbox: "M4 13l2.5-8h11L20 13v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  inspect: "m8 7-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  layers: "m12 4 9 5-9 5-9-5zM3 14.5l9 5 9-5",
  link: "M10 5H5v14h14v-5M14 4h6v6M20 4l-9 9",
  list: "M4 7h16M4 12h16M4 17h10",
  lock: "M6 11h12v9H6zM8.5 11V8a3.5 3.5 0 0 1 7 0v3",
  pin: "M8 4h8M9.5 4v6L6.5 14h11l-3-4V4M12 14v6.5",
  plus: "M12 5v14M5 12h14",
  retry: "M19.5 12a7.5 7.5 0 1 1-2.5-5.6M17.5 2.5v4.5H13",
  send: "M12 19V5M6 11l6-6 6 6",
  spark: "m12 3 2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  stop: "M7 7h10v10H7z",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  trash: "M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  up: "M8 11v9H4v-9zM8 11l4-7.5c2 0 2.5 1.5 2 3.5l-.5 2H19c1 0 1.7 1 1.5 2L19 18c-.2 1.2-1 2-2 2H8",
  user: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4.5 20.5c1-3.5 4-5 7.5-5s6.5 1.5 7.5 5",
};
const SVG = "http://www.w3.org/2000/svg";

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return svg;
}

export const iconButton = (name, label, onclick, attributes) =>
  el(`button.quiet.${name}`, { type: "button", "aria-label": label, title: label, onclick, ...attributes }, icon(name));
