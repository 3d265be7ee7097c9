"""Which probes and classes are the JVM's, and which classes are not the user's."""

import re

from invivo.targets.api.runtime import Language
from invivo.targets.runtimes.jvm.expressions import parse_java

JVM = Language(
    "jvm",
    "Java",
    (".java", ".kt", ".scala", ".groovy"),
    check=parse_java,
    native_names=re.compile("^J(?:VM|NI|ava)_|::|!"),
    program_names=re.compile("javaw?"),
    can_probe=True,
    can_trace=True,
)

LIBRARIES = (
    *("java.", "javax.", "jakarta.", "jdk.", "sun.", "com.sun.", "kotlin.", "kotlinx.", "scala."),
    *("groovy.", "org.codehaus.", "org.gradle.", "worker.org.gradle.", "org.apache.maven."),
    *("junit.", "org.junit.", "org.opentest4j.", "org.hamcrest.", "org.assertj.", "org.testng."),
    *("org.mockito.", "net.bytebuddy.", "org.slf4j.", "org.springframework.", "io.netty."),
    *("org.eclipse.jetty.", "org.apache.catalina.", "org.apache.coyote.", "org.apache.tomcat."),
    *("io.undertow.", "org.xnio.", "org.jboss.threads.", "io.vertx.", "io.grpc.", "reactor.core."),
    *("com.zaxxer.hikari.", "com.google.common.", "ch.qos.logback.", "org.apache.logging."),
)
