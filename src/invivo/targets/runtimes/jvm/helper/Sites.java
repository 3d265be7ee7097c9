import com.sun.jdi.*;
import com.sun.jdi.request.*;

import java.util.*;

/** Where a probe's breakpoints belong, among the classes that have been loaded so far. */
interface Sites {
    /** Requests, not yet enabled, for the classes that could have such a place. */
    List<ClassPrepareRequest> classRequests(EventRequestManager manager);

    /** Decides by the name alone, since asking every class of the JDK would take seconds. */
    boolean mayBeIn(ReferenceType type);

    /** Returns whether `chosen` may have changed. */
    boolean add(ReferenceType type);

    Collection<Location> chosen();

    String whyNone();

    /** Whether the code there is about to load a class that could have a better place. */
    default boolean awaitsAClass(Location place) {
        return false;
    }
}
