package rnnc;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** Loads the glue from the jar. Each class loader needs, and gets, a copy of its own. */
final class NativeLibrary {
    /** The jar's folder for each of Java's names of a system and its processor. */
    private static final Map<String, String> RUNTIMES =
            Map.of("Linux amd64", "linux-x64", "Linux aarch64", "linux-arm64",
                    "Windows amd64", "win-x64");
    private static final String SYSTEM = System.getProperty("os.name").split(" ")[0];
    private static final boolean ON_WINDOWS = SYSTEM.equals("Windows");
    private static final String GLUE = System.mapLibraryName("rnn_c_java");
    private static final List<String> FILES =
            ON_WINDOWS ? List.of(GLUE) : List.of(GLUE, "libgomp.so.1");
    private static final String FOLDER_PREFIX = "rnnc";
    /** Windows cannot delete a library that is loaded, so this file leaves it to a later start. */
    private static final String LOADED_MARK = "loaded";

    private NativeLibrary() {}

    static void load() {
        String platform = SYSTEM + " " + System.getProperty("os.arch");
        String resources = "runtimes/" + RUNTIMES.get(platform) + "/native/";
        if (NativeLibrary.class.getResource(resources + GLUE) == null) {
            throw new UnsatisfiedLinkError("this jar has no librnn_c for " + platform);
        }
        String parent = System.getProperty("rnnc.tmpdir", System.getProperty("java.io.tmpdir"));
        try {
            if (ON_WINDOWS) deleteUnusedCopies(Path.of(parent));
            unpackAndLoad(resources, Files.createTempDirectory(Path.of(parent), FOLDER_PREFIX));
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
            if (ON_WINDOWS) Files.createFile(folder.resolve(LOADED_MARK));
            else delete(folder);
        }
    }

    private static void deleteUnusedCopies(Path parent) throws IOException {
        try (DirectoryStream<Path> folders = Files.newDirectoryStream(parent, FOLDER_PREFIX + "*")) {
            for (Path folder : folders) {
                try {
                    if (Files.isDirectory(folder, LinkOption.NOFOLLOW_LINKS)
                            && Files.exists(folder.resolve(LOADED_MARK))) {
                        delete(folder);
                    }
                } catch (IOException stillInUse) {
                    // Its process is still running.
                }
            }
        }
    }

    private static void delete(Path folder) throws IOException {
        for (String file : FILES) Files.deleteIfExists(folder.resolve(file));
        Files.deleteIfExists(folder.resolve(LOADED_MARK));
        Files.delete(folder);
    }
}
