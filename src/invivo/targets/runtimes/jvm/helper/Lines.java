import com.sun.jdi.*;

/**
 * The file and line of a place in the code. A Kotlin class with copies of inline functions has a
 * source map, whose stratum `Kotlin` says where a copy is from, and `KotlinDebug` where it is used.
 */
final class Lines {
    private static final String JAVA = "Java", KOTLIN = "Kotlin", CALL_SITE = "KotlinDebug";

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
        try {
            for (Location each : place.method().allLineLocations(JAVA, null)) {
                if (each.codeIndex() <= place.codeIndex() && !isInlined(each))
                    line = each.lineNumber();
            }
        } catch (AbsentInformationException absent) {
            return -1;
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
