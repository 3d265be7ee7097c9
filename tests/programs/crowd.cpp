// Many calls, of which one in the middle is slow and another throws; and a recursion that sleeps.
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <thread>

static void nap(int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

int serve(int request, int requests) {
    if (request == requests * 2 / 3) nap(150);
    if (request == requests * 2 / 3 + 1) throw std::runtime_error("refused");
    return request;
}

int descend(int depth) {
    if (depth) return descend(depth - 1) + 1;
    nap(50);
    return 0;
}

int main(int, char **words) {
    descend(20);
    for (int request = 0, requests = atoi(words[1]); request < requests; request++) {
        try {
            serve(request, requests);
        } catch (const std::runtime_error &) {
        }
    }
}
