package org.apache.maven.eventspy;

/**
 * Stands in for Maven's interface while the spy is compiled, as a wrapper may have yet to download
 * Maven. No class is made of it.
 */
public interface EventSpy {
    interface Context {}

    void init(Context context);

    void onEvent(Object event);

    void close();
}
