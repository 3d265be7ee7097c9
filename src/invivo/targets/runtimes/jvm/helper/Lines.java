import com.sun.jdi.*;

import java.util.List;

/**
 * The file and line of a place in the code. A Kotlin class with copies of inline functions has a
 * source map, whose stratum `Kotlin` says where a copy is from, and `KotlinDebug` where it is used.
 */
final class Lines {
    static final String JAVA = "Java", KOTLIN = "Kotlin", CALL_SITE = "KotlinDebug";

    /** Every entry of the line table, in the order of the code. */
    static List<Location> of(Method method) {
        try {
            return method.allLineLocations(JAVA, null);
        } catch (AbsentInformationException absent) {
            return List.of();
        }
    }

    /** The class that has the inline function of which this is a copy. */
    static String inlinedFrom(Location place) {
        try {
            return place.sourcePath(KOTLIN).replace('/', '.');
        } catch (AbsentInformationException absent) {
            return "";
        }
    }

    static boolean isInlined(Location place) {
        return place.declaringType().defaultStratum().equals(KOTLIN)
                && place.lineNumber(JAVA) != place.lineNumber(KOTLIN);
    }

    static boolean isInlinedLibrary(Location place) {
        return isInlined(place) && Mirrors.isLibrary(path(place).replace('/', '.'));
    }

    /** The package's folders and the file's name, or "" if the class does not have them. */
    static String path(Location place) {
        return path(place, null);
    }

    /** The path that frames show. For a library's inline function, it is that of the call. */
    static String shownPath(Location place) {
        return path(place, isInlinedLibrary(place) ? JAVA : null);
    }

    static int shownLine(Location place) {
        if (!isInlinedLibrary(place)) return place.lineNumber();
        // The compiler's own instructions have a line in `fake.kt`, and no call.
        if (!path(place).endsWith("/fake.kt")
                && place.declaringType().availableStrata().contains(CALL_SITE))
            return place.lineNumber(CALL_SITE);
        int line = -1;
        for (Location each : of(place.method())) {
            if (each.codeIndex() <= place.codeIndex() && !isInlined(each)) line = each.lineNumber();
        }
        return line;
    }

    /** In Kotlin's source map, a path is the name of a class. */
    static String path(String mapped, String fileName) {
        return mapped.substring(0, mapped.lastIndexOf('/') + 1) + fileName;
    }

    private static String path(Location place, String stratum) {
        try {
            return path(place.sourcePath(stratum), place.sourceName(stratum));
        } catch (AbsentInformationException absent) {
            return "";
        }
    }
}
