import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default [
    { ignores: ["dist"] },
    js.configs.recommended,
    ...typescript.configs.recommendedTypeChecked.map((config) => ({
        ...config,
        files: ["src/*.ts"],
    })),
    { ...typescript.configs.base, files: ["consumer.ts"] },
    { files: ["src/*.ts"], languageOptions: { parserOptions: { projectService: true } } },
    {
        files: ["**/*.js", "consumer.ts"],
        ignores: ["demo/page/*"],
        languageOptions: { globals: globals.node },
    },
    {
        files: ["demo/page/*.js", "tests/browser/*.js"],
        languageOptions: { globals: globals.browser },
    },
    {
        // An AudioWorklet lacks these, so only the entry points, which load the module, have them.
        files: ["src/*.ts"],
        ignores: ["src/index.ts", "src/node.ts"],
        rules: {
            "no-restricted-globals": [
                "error",
                "TextDecoder",
                "TextEncoder",
                "fetch",
                "URL",
                "performance",
            ],
        },
    },
];
