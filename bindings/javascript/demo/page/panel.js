// A section's line of status, its bar of progress and its error. Whatever comes from a model goes
// into the page as text, never as markup.
export class Panel {
    constructor(id) {
        const section = document.getElementById(id);
        this.bar = section.querySelector("progress");
        this.status = section.querySelector(".status");
        this.error = section.querySelector(".error");
    }

    /** Without a fraction, the bar only shows that work goes on. */
    working(text, fraction) {
        this.done(text);
        this.bar.hidden = false;
        if (fraction === undefined) this.bar.removeAttribute("value");
        else this.bar.value = fraction;
    }

    done(text) {
        this.status.textContent = text;
        this.bar.hidden = this.error.hidden = true;
    }

    failed(message) {
        this.done("");
        this.error.textContent = message;
        this.error.hidden = false;
    }
}

/** Children that are strings become text. */
export function element(tag, ...children) {
    const made = document.createElement(tag);
    made.append(...children);
    return made;
}

export function duration(milliseconds) {
    const [number, unit] = milliseconds < 1 ? [milliseconds * 1000, "µs"] : [milliseconds, "ms"];
    return `${number.toLocaleString("en", { maximumSignificantDigits: 3 })} ${unit}`;
}
