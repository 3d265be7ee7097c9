"""JUnit, under Maven and under Gradle."""
