"""The JVM, 11 and later: `jcmd` for an unprepared one, and a JDI helper for the rest."""
