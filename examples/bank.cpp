// Crashes: nobody checks whether the account was found.
#include <cstdio>
#include <map>
#include <string>

struct Account {
    long id;
    long opened;
    long balance;
};
using Accounts = std::map<std::string, Account>;

void charge(Account *account, int amount) {
    account->balance -= amount;
}

Account *find(Accounts &accounts, const std::string &name) {
    auto found = accounts.find(name);
    return found == accounts.end() ? nullptr : &found->second;
}

void settle(Accounts &accounts, const std::string &who) {
    charge(find(accounts, who), 30);
}

int main() {
    Accounts accounts{{"alice", {1, 2019, 120}}, {"bob", {2, 2023, 45}}};
    for (std::string who : {"alice", "carol"})
        settle(accounts, who);
    std::puts("settled");
}
