from tests.contract.kinds import Commands, Kind
from tests.runtimes import JDKS, JDWP, jdk, matrix

USUAL_VERSION = "17"


def commands(source, version):
    home = jdk(version or USUAL_VERSION)
    java, arguments = f"{home}/bin/java", ["-cp", str(source.parent), "Till"]
    build = [f"{home}/bin/javac", "-g", str(source)]
    return Commands([java, *arguments], build, prepared=[java, JDWP, *arguments])


KIND = Kind(
    "targets.runtimes.jvm.backend",
    "jvm",
    "Till.java",
    "null",
    commands,
    other_versions=matrix(JDKS, "jvm-", without=USUAL_VERSION),
    portable="JVM, portable port",
)
