// Several objects that pass one place, for watches that `when` chooses among them.
struct account { int id; int balance; };
struct account accounts[3] = {{1, 10}, {2, 20}, {3, 30}};

void enrol(struct account *account) {}

int tally(int round) {
  int sum = 0;
  sum += round;  // TALLY
  sum += 100;
  return sum;
}

int main(void) {
  for (int i = 0; i < 3; i++) enrol(&accounts[i]);
  for (int i = 0; i < 3; i++) accounts[i].balance += tally(i + 1);
  return 0;
}
