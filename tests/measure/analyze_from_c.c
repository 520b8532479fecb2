/* Prints the JSON result of the files that it is given. */
#include <stdio.h>

#include "truewatt/measure.h"

int main(int argc, const char** argv) {
  truewatt_measurement* result = argc > 1 ? truewatt_analyze(argv + 1, NULL) : NULL;
  if (result == NULL) return 1;
  puts(truewatt_json(result));
  truewatt_free(result);
  return 0;
}
