/* Measures a program from within, with the same result as `truewatt run`. Link with -ltruewatt-measure.
 *
 * Measurements may nest and overlap, in any threads; use each from one thread at a time. They see the regions that
 * this process, and children that it forks meanwhile, mark with truewatt.h. */
#ifndef TRUEWATT_MEASURE_H
#define TRUEWATT_MEASURE_H

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C */
typedef struct truewatt_measurement truewatt_measurement;

/* Later versions may add members at the end. */
typedef struct truewatt_total {
  double energy_j;
  double low_j; /* the 95% interval */
  double high_j;
  double raw_j; /* what adding up the readings gives */
  double mean_w;
  double duration_s;
  double tolerance; /* of the sensors' calibration, as a fraction */
  int resolved;     /* 0 if the interval reaches further than 20% */
  int complete;     /* 0 if a device was not read throughout */
  int simulated;
  int warnings; /* how many the text and the JSON hold */
} truewatt_total;

/* Later versions may add members at the end. */
typedef struct truewatt_running {
  double energy_j;
  double low_j; /* the 95% interval */
  double high_j;
  double watts; /* now */
  double duration_s;
  int simulated;
} truewatt_running;
/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

/* Starts measuring, after about 0.15 s in which idle power is read. `options` is NULL, or a list that ends with NULL,
 * of the options of `truewatt run` without their dashes: {"gpu=0", "output=job.twr", "force", NULL}.
 * Returns NULL on failure. */
truewatt_measurement* truewatt_start(const char* const* options);

/* The result of `truewatt analyze`, for the three functions below. `paths` is a list that ends with NULL, and `options`
 * are those of that command, as above. The recording of a benchmark or a sweep has JSON and text, but no total.
 * Returns NULL on failure. */
truewatt_measurement* truewatt_analyze(const char* const* paths, const char* const* options);

/* Each of these three stops the measurement if it still runs, and waits for the sensors to catch up. So wait for your
 * GPU first. What they return lasts until truewatt_free, and is NULL on failure or for a NULL measurement. */
const truewatt_total* truewatt_stop(truewatt_measurement* measurement);
const char* truewatt_json(truewatt_measurement* measurement);
const char* truewatt_text(truewatt_measurement* measurement);

/* The energy up to now, of the total if `device` is NULL, and else of the device with that id. It makes no fit and
 * never waits: what a sensor has yet to show is filled in at the present power, so the figure can step back.
 * It lasts until the next call for this measurement. Returns NULL on failure, as when the measurement has ended. */
const truewatt_running* truewatt_so_far(truewatt_measurement* measurement, const char* device);

/* The id, such as "gpu0", of each device in the total of a measurement from truewatt_start. They count from 0, and past
 * the last it returns NULL. An id lasts until truewatt_free. */
const char* truewatt_device(const truewatt_measurement* measurement, int index);

void truewatt_free(truewatt_measurement* measurement);

/* The cause and remedy of this thread's last failure. */
const char* truewatt_error(void);

#ifdef __cplusplus
}
#endif

#endif
