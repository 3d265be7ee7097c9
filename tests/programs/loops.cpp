// Programs that are busy for ever, each in its own way. The argument names one.
#include <cctype>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define KEPT __attribute__((noinline))

volatile long sink;
static int limit = 12;

KEPT void blanks() {
    const char *text = "a b c d\te f g";
    int at = 0, length = strlen(text);
    long tries = 0;
    while (at < length) { // BLANKS
        while (text[at] == ' ') at++;
        if (isalpha(text[at])) at++;
        sink = ++tries;
    }
}

KEPT int checksum(const char *text) {
    int sum = 0;
    for (int n = 0; n < 100000; n++) sum += text[n % 3] + sink;
    return sum % 1;
}

KEPT void helper() {
    int at = 3;
    while (at < limit) { // HELPER
        at += checksum("abc");
    }
}

struct Lexer {
    std::string text = "one ? two";
    size_t pos = 0;
    std::string password = "hunter2-hunter2";

    KEPT void scan() {
        while (pos < text.size() && !password.empty()) { // SCAN
            if (text[pos] != '?') pos++;
            sink = pos;
        }
    }
};

KEPT void fields() {
    for (int round = 0; round < 5; round++) Lexer().scan();
}

struct Node {
    int key;
    Node *next;
};

KEPT void ring() {
    Node third{3}, second{2, &third}, first{1, &second};
    third.next = &third;
    Node *volatile node = &first;
    do { // RING
        node = node->next;
    } while (node->next != nullptr);
}

KEPT void narrow() {
    while (limit) {
        for (unsigned char n = 0; n < limit + 300; n++) sink = n; // NARROW
    }
}

KEPT void slow() {
    long total = 1L << 60;
    for (long n = 0; n < total; n++) { // SLOW
        for (int k = 0; k < limit; k++) sink = k;
    }
}

KEPT long fib(int n) {
    return n < 2 ? sink : fib(n - 1) + fib(n - 2);
}

KEPT void recursion() {
    for (int n = 90; n < 99; n++) sink = fib(n);
}

KEPT void jump() {
    int at = 4;
again:
    sink = at;
    if (at < limit) goto again;
}

KEPT void joined() {
    std::thread(helper).join();
}

KEPT void child() {
    if (fork() == 0) {
        alarm(60);
        blanks();
    }
    wait(nullptr);
}

int main(int, char **arguments) {
    std::map<std::string, void (*)()> modes{
        {"blanks", blanks}, {"helper", helper}, {"fields", fields}, {"ring", ring},
        {"narrow", narrow}, {"slow", slow}, {"recursion", recursion}, {"jump", jump},
        {"joined", joined}, {"child", child}};
    puts("ready");
    fflush(stdout);
    modes[arguments[1]]();
}
