package invivo.dungeon;

import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.LinkedList;
import java.util.List;

/** Collects each message of the game's log, on whichever thread writes it. */
final class Log {
    private static final int MAX_WAITING = 1000;

    volatile long dropped;
    private final Object signal, listener;
    private final Field listeners;
    private List<String> waiting = new ArrayList<>();

    /** Each new scene clears the listeners, and logs at once. So their list keeps this one. */
    Log(Profile profile) throws ReflectiveOperationException {
        Class<?>[] faces = {profile.type(".utils.Signal$Listener").type};
        InvocationHandler handler =
                (proxy, method, arguments) -> {
                    if (method.getName().equals("onSignal")) return onMessage(arguments[0]);
                    if (method.getName().equals("equals")) return proxy == arguments[0];
                    return method.invoke(this, arguments);
                };
        listener = Proxy.newProxyInstance(faces[0].getClassLoader(), faces, handler);
        listeners = profile.type(".utils.Signal").declared("listeners");
        signal = profile.type("utils.GLog").field("update").of(null);
        synchronized (signal) {
            LinkedList<Object> keeping =
                    new LinkedList<>((List<?>) listeners.get(signal)) {
                        @Override
                        public void clear() {
                            super.clear();
                            add(listener);
                        }
                    };
            keeping.addFirst(listener);
            listeners.set(signal, keeping);
        }
    }

    synchronized List<String> take() {
        List<String> taken = waiting;
        waiting = new ArrayList<>();
        return taken;
    }

    void close() throws IllegalAccessException {
        synchronized (signal) {
            LinkedList<Object> own = new LinkedList<>((List<?>) listeners.get(signal));
            own.remove(listener);
            listeners.set(signal, own);
        }
    }

    /** True would keep the message from the game's own listeners. */
    private synchronized boolean onMessage(Object message) {
        String text = Screen.plain(("" + message).replaceFirst("^(\\+\\+|--|\\*\\*|@@|\\$\\$|//) ", ""));
        if (waiting.size() == MAX_WAITING) dropped++;
        else if (!text.isEmpty()) waiting.add(text);
        return false;
    }
}
