import { demoRoutes, serve } from "./server.js";

const port = process.argv[2] ?? "8080";
try {
    const { address } = await serve(demoRoutes(), Number(port));
    console.log(`The demo is at ${address} until you press Ctrl-C.`);
} catch (error) {
    console.error(`Cannot serve on port ${port}: ${error.message}\nusage: demo/run [PORT]`);
    process.exitCode = 1;
}
