package invivo.gdx;

import invivo.gdx.History.Version;
import java.io.IOException;
import java.nio.file.Files;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Function;

/** Samples a game and publishes what changed, until a file named `stop` appears. */
public final class Bridge {
    private static final AtomicBoolean IS_RUNNING = new AtomicBoolean();
    private static final int STALE_MS = 10_000, HEALTH_MS = 5000, TICK_MS = 50;

    final History history = new History();
    final Folder folder;
    final Game game;
    private final ReentrantLock lock = new ReentrantLock(true);
    private volatile RenderThread renderer;
    private volatile Map<String, Object> identity = Map.of();
    private volatile String unsupported, lastError, fileError;
    private volatile boolean isInstalled;
    private volatile long sampledAt;
    private CompletableFuture<?> posted = CompletableFuture.completedFuture(null);

    private Bridge(Folder folder, Game game) {
        this.folder = folder;
        this.game = game;
    }

    /** All is done on a daemon thread, so nothing here can fail or outlast the game. */
    public static void start(String folder, Function<Folder, Game> game) {
        if (!IS_RUNNING.compareAndSet(false, true)) return;
        Runnable serve =
                () -> {
                    try {
                        Folder output = new Folder(folder);
                        if (!output.saysStop()) new Bridge(output, game.apply(output)).serve();
                    } catch (Throwable error) {
                        System.err.println("invivo's observer has ended: " + error);
                    } finally {
                        IS_RUNNING.set(false);
                    }
                };
        Thread thread = new Thread(serve, "invivo observer");
        thread.setDaemon(true);
        thread.start();
    }

    Map<String, Object> health() {
        long age = sampledAt == 0 ? -1 : now() - sampledAt;
        Map<String, Object> health = Json.of("version", 1, "session", history.session, "pid", ProcessHandle.current().pid(), "game", identity);
        health.putAll(Json.of("compatible", unsupported == null, "installed", isInstalled, "stale", age < 0 || age > STALE_MS));
        health.putAll(Json.of("ageMs", age < 0 ? null : age, "droppedLogs", game.droppedLogs(), "fileError", fileError));
        health.put("lastError", unsupported == null ? lastError : unsupported);
        return health;
    }

    /** Tries until the game is at rest. Without a picture, only a change makes a new version. */
    Map<String, Object> observe(long milliseconds, boolean takesAPicture) throws Exception {
        long deadline = now() + milliseconds;
        if (!isInstalled || !lock.tryLock(milliseconds, TimeUnit.MILLISECONDS)) return null;
        try {
            for (Map<String, Object> found; now() < deadline; Thread.sleep(20))
                if ((found = sample(deadline, takesAPicture)) != null) return found;
        } catch (TimeoutException noFrameCame) {
            return null;
        } catch (ExecutionException failure) {
            lastError = describe(failure);
        } finally {
            lock.unlock();
        }
        return null;
    }

    private void serve() throws Exception {
        int interval = folder.setting("intervalMs", 500, 250, 5000);
        Routes routes = new Routes(this);
        try {
            folder.write("connection.json", Json.text(Json.of("version", 1, "host", "127.0.0.1", "port", routes.port(), "pid", ProcessHandle.current().pid(), "session", history.session)));
            for (long nextSample = 0, nextHealth = 0; !folder.saysStop(); Thread.sleep(TICK_MS)) {
                if (!isInstalled && unsupported == null) install();
                if (now() >= nextSample) {
                    nextSample = now() + interval;
                    observe(interval / 2, false);
                }
                if (now() >= nextHealth) {
                    nextHealth = now() + HEALTH_MS;
                    keep(() -> folder.write("health.json", Json.text(health())));
                }
            }
        } finally {
            routes.close();
            isInstalled = false;
            game.stop();
            folder.write("health.json", Json.text(health()));
            Files.deleteIfExists(folder.path.resolve("connection.json"));
        }
    }

    private void install() throws InterruptedException {
        try {
            renderer = renderer == null ? new RenderThread() : renderer;
            if (!renderer.hasBegun()) return;
            identity = game.identity();
            Callable<Boolean> start = () -> {
                game.start();
                return true;
            };
            CompletableFuture<Boolean> started = renderer.run(start);
            while (!started.isDone() && !folder.saysStop()) Thread.sleep(TICK_MS);
            isInstalled = !started.cancel(false) && started.get();
        } catch (ReflectiveOperationException | ExecutionException | LinkageError error) {
            unsupported = describe(error);
        }
    }

    /** The state is that which the next frame draws, since a frame draws before it updates. */
    private Map<String, Object> sample(long deadline, boolean takesAPicture) throws Exception {
        // A game that draws no frames must not pile up work.
        posted.exceptionally(reportedThen -> null).get(deadline - now(), TimeUnit.MILLISECONDS);
        CompletableFuture<Sample> taking = renderer.run(() -> new Sample(game.sample(), takesAPicture));
        posted = taking;
        Sample sample = taking.get(deadline - now(), TimeUnit.MILLISECONDS);
        if (sample.state == null) return null;
        Picture picture = takesAPicture ? sample.frame.get(deadline - now(), TimeUnit.MILLISECONDS) : null;
        Version added = history.add(sample.state, game.takeLog(), takesAPicture);
        sampledAt = now();
        lastError = null;
        if (added != null) keep(() -> publish(added));
        if (picture == null) return Map.of();
        String path = folder.screenshot(history.session + "-" + added.seq, picture.png()).toString();
        Map<String, Object> fields = Json.of("path", path, "session", history.session, "seq", added.seq, "observedAt", added.observedAt);
        fields.putAll(picture.sizes);
        return fields;
    }

    private void publish(Version version) throws IOException {
        String change = Json.text(version.change());
        folder.write("snapshot.json", Json.text(version.snapshot()));
        folder.write("compact.txt", new View(game, history.all(), null).text(new Words(folder.language())));
        folder.write("latest-change.json", change);
        folder.append("changes.ndjson", change);
    }

    private final class Sample {
        final Map<String, Object> state;
        final CompletableFuture<Picture> frame;

        Sample(Map<String, Object> state, boolean takesAPicture) throws Exception {
            this.state = state;
            frame = state != null && takesAPicture ? renderer.nextFrame() : null;
        }
    }

    private interface Writing {
        void run() throws IOException;
    }

    /** Writes files. A full disk, or a reader that holds a file, is no reason to stop answering. */
    private void keep(Writing writing) {
        try {
            writing.run();
            fileError = null;
        } catch (IOException error) {
            fileError = error.toString();
        }
    }

    /** Leaves out the message of the game's own exception, which could name something hidden. */
    private static String describe(Throwable error) {
        while (error.getCause() != null) error = error.getCause();
        if (error instanceof ReflectiveOperationException) return "the program lacks " + error.getMessage();
        return error instanceof UnsupportedGame ? error.getMessage() : "sampling failed with " + error.getClass().getName();
    }

    /** The game or its version has no profile. */
    public static final class UnsupportedGame extends Exception {
        public UnsupportedGame(String why) {
            super(why);
        }
    }

    private static long now() {
        return System.nanoTime() / 1_000_000;
    }
}
