/* cc measure.c $(pkg-config --cflags --libs truewatt-measure) && ./a.out
 * With no sensor at hand: ./a.out simulate=a100 */
#include <stdio.h>
#include <truewatt/measure.h>

int main(int argc, const char** argv) {
  truewatt_measurement* measurement = truewatt_start(argc > 1 ? argv + 1 : NULL);
  double sum = 0;
  for (int i = 1; i <= 200000000; ++i) sum += 1.0 / i;
  const truewatt_total* total = truewatt_stop(measurement);
  if (total == NULL) {
    fprintf(stderr, "%s\n", truewatt_error());
    return 1;
  }
  printf("%f took between %.1f and %.1f J\n%s", sum, total->low_j, total->high_j, truewatt_text(measurement));
  truewatt_free(measurement);
  return 0;
}
