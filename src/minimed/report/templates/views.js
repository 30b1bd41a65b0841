// Shows one of the page's views at a time: the one that holds the address's anchor, or else the first. #all shows all.
const views = [...document.querySelectorAll("main > section")];
const navigation = document.querySelector("nav");

function showView() {
  const target = document.getElementById(location.hash.slice(1).split("?")[0]);
  const current = views.find((one) => one.contains(target)) ?? views[0];
  for (const one of views) one.hidden = one !== current && target?.id !== "all";
  for (const link of navigation.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${current.id}` ? "page" : null;
  navigation.querySelector("details")?.removeAttribute("open");
  return target;
}

// Scroll to an element. A whole view starts at the top of the page.
function scrollToElement(element) {
  if (element?.matches("main, section:not([hidden])") && !element.matches(":not([hidden]) ~ section")) scrollTo(0, 0);
  else element?.scrollIntoView();
}

// Headers that stay in view stand under the navigation, which may wrap.
new ResizeObserver(() => document.documentElement.style.setProperty("--bar", `${navigation.offsetHeight}px`)).observe(navigation);

// With an instance browser, that handles the address.
if (!document.getElementById("instances")) addEventListener("hashchange", () => scrollToElement(showView()));
showView();
