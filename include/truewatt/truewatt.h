/* Marks regions of a program for `truewatt run`. Link with -ltruewatt.
 *
 * Outside a measurement these functions do nothing. They may be called from any thread, take no lock and never wait.
 * Names are copied, so their buffers can be reused at once; the first 255 bytes count. */
#ifndef TRUEWATT_TRUEWATT_H
#define TRUEWATT_TRUEWATT_H

#ifdef __cplusplus
extern "C" {
#endif

/* Starts a region. Regions may nest, overlap and repeat. */
void truewatt_begin(const char* name);

/* Ends the latest open region of this name in this thread, or else the oldest in any thread or process. */
void truewatt_end(const char* name);

/* The same for a caller that has just waited for its GPU. A region with both marks so has "synced" timing, and needs
 * no allowance for queued work. */
void truewatt_begin_synced(const char* name);
void truewatt_end_synced(const char* name);

/* A region that is over, with the times at which its work really ran, as a GPU's events give them. They are nanoseconds
 * of CLOCK_BOOTTIME. It has "synced" timing. */
void truewatt_region_at(const char* name, long long start_ns, long long end_ns);

/* Nonzero while this process is being measured. At other times, waiting for the GPU can be skipped. */
int truewatt_active(void);

/* How libtruewatt-measure gets the marks of its own process. Programs have no use for it. */
void truewatt_share_marks(void* memory);

/* Adds to the work that the region `name` has done, such as 512 "tokens". The unit "flop" also gives GFLOP/s per watt.
 */
void truewatt_count(const char* name, const char* unit, double amount);

#ifdef __cplusplus
}
#endif

#endif
