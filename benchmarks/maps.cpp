// Maps with as many entries as the argument says.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <unordered_map>

std::map<int, int> ordered;
std::unordered_map<int, int> hashed;
std::map<std::string, int> ordered_names;
std::unordered_map<std::string, int> hashed_names;

int main(int, char **argv) {
    for (int n = 0; n < atoi(argv[1]); n++)
        ordered[n] = hashed[n] = ordered_names[std::to_string(n)] = hashed_names[std::to_string(n)] = n;
    puts("ready"), fflush(stdout), getchar();
}
