package invivo.gdx;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;

/** Runs work between two frames. Nothing stays in the program, and no exception reaches it. */
final class RenderThread {
    private static final String GDX = "com.badlogic.gdx.";

    private final Mirror gdx = new Mirror(GDX + "Gdx"), graphics = new Mirror(GDX + "Graphics");
    private final Mirror.Member application = gdx.field("app");
    private final Mirror.Member post = new Mirror(GDX + "Application").method("postRunnable", Runnable.class);

    RenderThread() throws ReflectiveOperationException {}

    boolean hasBegun() throws ReflectiveOperationException {
        return application.of(null) != null && gdx.field("graphics").of(null) != null;
    }

    <T> CompletableFuture<T> run(Callable<T> work) throws ReflectiveOperationException {
        CompletableFuture<T> result = new CompletableFuture<>();
        post.of(application.of(null), (Runnable) () -> complete(result, work));
        return result;
    }

    /**
     * Called on the render thread. The pixels of a frame are only there before its buffers are
     * swapped, so for that one frame a proxy stands in for the window's listener.
     */
    CompletableFuture<Picture> nextFrame() throws ReflectiveOperationException {
        Mirror backend = new Mirror(GDX + "backends.lwjgl3.Lwjgl3Application");
        Object windows = backend.field("windows").of(application.of(null));
        Object window = new Mirror(GDX + "utils.Array").method("first").of(windows);
        Field listener = new Mirror(GDX + "backends.lwjgl3.Lwjgl3Window").declared("listener");
        Object own = listener.get(window);
        CompletableFuture<Picture> result = new CompletableFuture<>();
        InvocationHandler handler =
                (proxy, method, arguments) -> {
                    boolean isAFrame = method.getName().equals("render");
                    if (isAFrame) listener.set(window, own);
                    try {
                        return method.invoke(own, arguments);
                    } catch (InvocationTargetException theProgramsOwn) {
                        throw theProgramsOwn.getCause();
                    } finally {
                        if (isAFrame) complete(result, this::pixels);
                    }
                };
        Class<?>[] faces = {listener.getType()};
        listener.set(window, Proxy.newProxyInstance(faces[0].getClassLoader(), faces, handler));
        return result;
    }

    private Picture pixels() throws ReflectiveOperationException {
        Mirror.Member read = new Mirror(GDX + "utils.ScreenUtils").method("getFrameBufferPixels", boolean.class);
        return new Picture((byte[]) read.of(null, true), size("getBackBufferWidth"), size("getBackBufferHeight"), size("getWidth"), size("getHeight"));
    }

    private int size(String getter) throws ReflectiveOperationException {
        return graphics.method(getter).number(gdx.field("graphics").of(null));
    }

    private static <T> void complete(CompletableFuture<T> result, Callable<T> work) {
        try {
            if (!result.isDone()) result.complete(work.call());
        } catch (Throwable wouldEndTheGame) {
            result.completeExceptionally(wouldEndTheGame);
        }
    }
}
