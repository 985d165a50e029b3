package rnnc;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Loads the glue from the jar. Each class loader needs, and gets, a copy of its own. */
final class NativeLibrary {
    private static final String GLUE = "librnn_c_java.so";
    private static final List<String> FILES = List.of(GLUE, "libgomp.so.1");

    private NativeLibrary() {}

    static void load() {
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        String resources = "native/" + platform + "/";
        if (NativeLibrary.class.getResource(resources + GLUE) == null) {
            throw new UnsatisfiedLinkError("this jar has no librnn_c for " + platform);
        }
        String parent = System.getProperty("rnnc.tmpdir", System.getProperty("java.io.tmpdir"));
        try {
            unpackAndLoad(resources, Files.createTempDirectory(Path.of(parent), "rnnc"));
        } catch (IOException | UnsatisfiedLinkError cause) {
            throw new UnsatisfiedLinkError("cannot load librnn_c through " + parent + " (" + cause
                    + "); set the system property rnnc.tmpdir to a folder that is writable and not"
                    + " mounted noexec");
        }
    }

    private static void unpackAndLoad(String resources, Path folder) throws IOException {
        try {
            for (String file : FILES) {
                try (InputStream bytes = NativeLibrary.class.getResourceAsStream(resources + file)) {
                    Files.copy(bytes, folder.resolve(file));
                }
            }
            System.load(folder.resolve(GLUE).toAbsolutePath().toString());
        } finally {
            for (String file : FILES) Files.deleteIfExists(folder.resolve(file));
            Files.delete(folder);
        }
    }
}
