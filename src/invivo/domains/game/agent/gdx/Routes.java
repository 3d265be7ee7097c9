package invivo.gdx;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import invivo.gdx.History.Version;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/** HTTP on loopback. It has no token, so it refuses all that a web page could send. */
final class Routes {
    private static final int FRESH_MS = 700, CAPTURE_MS = 5000;
    private static final Set<String> READ = Set.of("/health", "/snapshot", "/compact", "/changes");

    private final Bridge bridge;
    private final HttpServer server;
    private final Semaphore camera = new Semaphore(1);
    private final ExecutorService workers = Executors.newFixedThreadPool(4, work -> {
        Thread thread = new Thread(work, "invivo observer's HTTP");
        thread.setDaemon(true);
        return thread;
    });

    private static final class Status extends Exception {
        final int code;

        Status(int code, String why) {
            super(why);
            this.code = code;
        }
    }

    Routes(Bridge bridge) throws IOException {
        this.bridge = bridge;
        server = HttpServer.create(new InetSocketAddress("127.0.0.1", bridge.folder.setting("port", 0, 0, 65535)), 16);
        server.createContext("/", this::serve);
        server.setExecutor(workers);
        server.start();
    }

    int port() {
        return server.getAddress().getPort();
    }

    void close() {
        server.stop(0);
        workers.shutdownNow();
    }

    private void serve(HttpExchange exchange) throws IOException {
        Object answer;
        int code = 200;
        try {
            answer = answer(exchange);
        } catch (Exception error) {
            code = error instanceof Status ? ((Status) error).code : 500;
            answer = Json.of("error", code == 500 ? error.toString() : error.getMessage());
        }
        boolean isText = answer instanceof String;
        byte[] body = (isText ? (String) answer : Json.text(answer)).getBytes(StandardCharsets.UTF_8);
        exchange.getResponseHeaders().add("Content-Type", (isText ? "text/plain" : "application/json") + "; charset=utf-8");
        exchange.getResponseHeaders().add("X-Content-Type-Options", "nosniff");
        // Otherwise the body waits for the headers to be acknowledged.
        exchange.getResponseHeaders().add("Connection", "close");
        exchange.sendResponseHeaders(code, body.length);
        exchange.getResponseBody().write(body);
        exchange.close();
    }

    private Object answer(HttpExchange exchange) throws Exception {
        String host = exchange.getRequestHeaders().getFirst("Host"), path = exchange.getRequestURI().getPath();
        if (exchange.getRequestHeaders().containsKey("Origin") || !List.of("127.0.0.1:" + port(), "localhost:" + port()).contains("" + host))
            throw new Status(403, "only programs on this machine are served");
        if (!READ.contains(path) && !path.equals("/capture")) throw new Status(404, "there is no such route");
        if (!exchange.getRequestMethod().equals(READ.contains(path) ? "GET" : "POST")) throw new Status(405, "that is the wrong method");
        if (path.equals("/health")) return bridge.health();
        Map<String, String> query = query(exchange.getRequestURI().getQuery());
        Words words = new Words(query.getOrDefault("language", bridge.folder.language()));
        Words wanted = "text".equals(query.get("format")) ? words : null;
        if (path.equals("/capture")) return capture(query.get("session"), wanted);
        if (query.containsKey("fresh")) bridge.observe(FRESH_MS, false);
        String since = query.getOrDefault("since", "");
        boolean hasACursor = path.equals("/changes") && since.matches("\\d{1,18}");
        View view = new View(bridge.game, versions(), hasACursor ? Json.of("session", query.get("session"), "seq", Long.valueOf(since)) : null);
        return path.equals("/snapshot") ? view.last.snapshot() : path.equals("/compact") ? view.text(words) : view.answer(wanted);
    }

    private Object capture(String session, Words words) throws Exception {
        if (!bridge.history.session.equals(session)) throw new Status(409, "that is another session");
        versions();
        if (!camera.tryAcquire()) throw new Status(429, "another screenshot is being taken");
        try {
            Map<String, Object> picture = bridge.observe(CAPTURE_MS, true);
            if (picture == null) throw new Status(504, "no stable frame came within " + CAPTURE_MS / 1000 + " s");
            List<Version> until = versions();
            until.removeIf(each -> each.seq > (Long) picture.get("seq"));
            View view = new View(bridge.game, until, null);
            Map<String, Object> answer = words == null ? view.last.snapshot() : view.answer(words);
            answer.put("screenshot", picture);
            return answer;
        } finally {
            camera.release();
        }
    }

    private List<Version> versions() throws Status {
        List<Version> all = bridge.history.all();
        if (all.isEmpty()) throw new Status(503, "there is no observation yet: see /health");
        return all;
    }

    private static Map<String, String> query(String text) {
        Map<String, String> found = new HashMap<>();
        for (String pair : text == null ? new String[0] : text.split("&")) {
            String[] halves = pair.split("=", 2);
            found.put(halves[0], halves.length > 1 ? halves[1] : "");
        }
        return found;
    }
}
