/* cc regions.c $(pkg-config --cflags --libs truewatt) && truewatt run -- ./a.out */
#include <stdio.h>
#include <truewatt/truewatt.h>

int main(void) {
  const int terms = 50000000;
  double sum = 0;
  for (int round = 0; round < 5; ++round) {
    truewatt_begin("series");
    for (int i = 1; i <= terms; ++i) sum += 1.0 / i;
    truewatt_count("series", "flop", 2.0 * terms);
    truewatt_end("series");
  }
  printf("%f\n", sum);
  return 0;
}
