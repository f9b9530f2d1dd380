// Appended to a report by tests/cli/report.c. It uses the page as a reader would, and leaves what
// it saw in the page's body, as JSON.
addEventListener('load', () => {
  const brightness = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, part) => sum + +part, 0) / 3;
  const width = element => Math.round(element.getBoundingClientRect().width);
  const boxes = [...document.querySelectorAll('.box')];
  const small = boxes.find(box => box.title.includes('class java.lang.System '));
  const hiddenStops = () => boxes.filter(box => box.tabIndex === 0 && width(box) < 20).length;
  const seen = {
    title: document.title,
    images: document.images.length,
    scripts: document.scripts.length,
    links: document.querySelectorAll('[src], [href]:not([href^="#"])').length,
    targets: [...document.querySelectorAll('nav a')].map(link => document.querySelector(link.hash).id).join(' '),
    sections: [...document.querySelectorAll('section')].map(section => section.id).join(' '),
    printed: getComputedStyle(boxes[0]).printColorAdjust,
    hidden_stops: hiddenStops(),
    stops: boxes.filter(box => box.tabIndex === 0).length,
    scrolling: [...document.querySelectorAll('pre')].filter(pre => pre.scrollWidth > pre.clientWidth).length,
    paper: Math.round(brightness(getComputedStyle(document.body).backgroundColor)),
    ink: Math.round(brightness(getComputedStyle(document.body).color)),
    whole: width(boxes[0]),
    largest: width(boxes[1]),
    small: width(small),
  };
  for (const section of document.querySelectorAll('section')) seen[section.id] = section.textContent;
  small.click();
  seen.zoomed = width(small);
  seen.hidden_stops += hiddenStops();
  seen.caption = document.querySelector('.caption').textContent;
  boxes[0].click();
  seen.restored = width(small);
  small.click();
  small.dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape', bubbles: true}));
  seen.escaped = width(small);
  document.body.textContent = 'SEEN ' + JSON.stringify(seen).replace(/[<>&]/g, mark => '\\u00' + mark.charCodeAt(0).toString(16));
});
