package invivo.gdx;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Properties;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The output folder, with its settings. A reader never sees half a file. */
public final class Folder {
    private static final int MAX_SCREENSHOTS = 50;

    final Path path;
    private final Properties settings;

    public Folder(String name) throws IOException {
        path = Files.createDirectories(Path.of(name).toAbsolutePath());
        settings = properties("bridge");
    }

    /** Reads a file of the folder. The result is empty if there is none. */
    public Properties properties(String name) throws IOException {
        Path file = path.resolve(name + ".properties");
        return Files.exists(file) ? Words.properties(Files.readAllBytes(file)) : new Properties();
    }

    /** A setting, clamped to its range. */
    public int setting(String name, int usual, int least, int most) {
        String given = settings.getProperty(name, "").trim();
        if (given.isEmpty()) return usual;
        if (!given.matches("-?\\d{1,18}")) throw new IllegalArgumentException(name + " in bridge.properties is no number");
        return (int) Math.max(least, Math.min(most, Long.parseLong(given)));
    }

    String language() {
        return settings.getProperty("language", "zh").trim();
    }

    boolean saysStop() {
        return Files.exists(path.resolve("stop"));
    }

    void write(String name, String text) throws IOException {
        write(path.resolve(name), text.getBytes(StandardCharsets.UTF_8));
    }

    /** Past its cap, the file takes the place of the one before it. */
    void append(String name, String line) throws IOException {
        Path file = path.resolve(name);
        byte[] content = (line + "\n").getBytes(StandardCharsets.UTF_8);
        int cap = setting("maxChangesBytes", 16 << 20, 1 << 16, 1 << 30);
        if (Files.exists(file) && Files.size(file) + content.length > cap)
            Files.move(file, path.resolve(name + ".1"), StandardCopyOption.REPLACE_EXISTING);
        Files.write(file, content, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }

    Path screenshot(String name, byte[] png) throws IOException {
        Path folder = Files.createDirectories(path.resolve("screenshots"));
        try (Stream<Path> found = Files.list(folder)) {
            List<Path> old = found.filter(x -> x.getFileName().toString().matches("\\d{13}-.*\\.png")).sorted().collect(Collectors.toList());
            for (Path each : old.subList(0, Math.max(old.size() - MAX_SCREENSHOTS + 1, 0))) Files.delete(each);
        }
        return write(folder.resolve(System.currentTimeMillis() + "-" + name + ".png"), png);
    }

    private Path write(Path file, byte[] content) throws IOException {
        Path part = Files.write(file.resolveSibling(file.getFileName() + ".part"), content);
        return Files.move(part, file, StandardCopyOption.ATOMIC_MOVE);
    }
}
