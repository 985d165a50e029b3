// A server of static files on the loopback address. It sets no special header: none is needed.
import { readdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname } from "node:path";

const TYPES = {
    ".css": "text/css",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript",
    ".wasm": "application/wasm",
};

/** [path, file] for each file of the folder, under the prefix. */
export function routesFor(prefix, folder) {
    return readdirSync(folder).map((name) => [prefix + name, new URL(name, folder)]);
}

export function demoRoutes() {
    const near = (path) => new URL(path, import.meta.url);
    return [
        ["/", near("page/index.html")],
        ["/pronounce.safetensors", near("../../../demo/pronounce.safetensors")],
        ...routesFor("/", near("page/")),
        ...routesFor("/rnn-c/", near("../dist/")),
    ];
}

/** Serves these routes and nothing else. Port 0 is any free one. */
export function serve(routes, port) {
    const files = new Map(routes);
    const server = createServer(async (request, response) => {
        const file = files.get(request.url.split("?")[0]);
        if (file === undefined) return response.writeHead(404).end();
        try {
            const bytes = await readFile(file);
            const type = TYPES[extname(file.pathname)] ?? "application/octet-stream";
            response.writeHead(200, { "Content-Type": type, "Content-Length": bytes.length });
            response.end(bytes);
        } catch (error) {
            response.writeHead(500).end(error.message);
        }
    });
    return new Promise((resolve, reject) => {
        server.once("error", reject);
        server.listen(port, "127.0.0.1", () =>
            resolve({ server, address: `http://127.0.0.1:${server.address().port}/` }),
        );
    });
}
