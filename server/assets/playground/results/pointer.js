// Reading a value where the user points.

/**
 * A finger leaves as soon as it is lifted, so its reading stays until the next touch.
 * @param {HTMLElement | SVGElement} element
 * @param {(x: number, y: number) => void} read Gets pixels from the element's top left corner.
 * @param {() => void} clear
 */
export function onPointing(element, read, clear) {
  element.onpointerdown = element.onpointermove = ({clientX, clientY}) => {
    const {left, top} = element.getBoundingClientRect();
    read(clientX - left, clientY - top);
  };
  element.onpointerleave = event => event.pointerType === 'mouse' && clear();
}
