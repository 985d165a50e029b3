import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { serve } from "../../demo/server.js";

/** Headless Chromium, from the path or from CHROMIUM, and a server of these routes. */
export async function startBrowser(routes) {
    const executablePath =
        process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
    const browser = await chromium.launch({
        executablePath,
        args: ["--disable-gpu", "--disable-quic"],
    });
    const { server, address } = await serve(routes, 0);
    after(async () => {
        await browser.close();
        server.close();
    });
    return { browser, address };
}
