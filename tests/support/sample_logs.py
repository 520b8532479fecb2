"""A small log in each format, of a device or two that use 1500 J in 10 s. Run it to write them into a folder."""

import json
import sys
from datetime import datetime, timedelta
from pathlib import Path

START = datetime(2024, 3, 15, 13, 57, 55)
EPOCH = 1710511075
SECONDS = range(11)
GPUS = ((0, 100), (1, 50))


def at(second, form="%Y/%m/%d %H:%M:%S"):
    return (START + timedelta(seconds=second)).strftime(form)


def polls(each, head="", seconds=SECONDS):
    return head + "".join(each(t) for t in seconds)


def rows(each, head="", before=lambda t: ""):
    return polls(lambda t: before(t) + "".join(each(t, gpu, watts) + "\n" for gpu, watts in GPUS), head)


def date_line(t):
    return at(t, "%a %b %d %H:%M:%S %Y") + "\n"


def xml_gpu(_, gpu, watts):
    return (
        f'<gpu id="00000000:0{gpu}:00.0"><product_name>Tesla T4</product_name><uuid>GPU-{gpu}</uuid>'
        f"<gpu_power_readings><power_draw>{watts}.00 W</power_draw><power_limit>300 W</power_limit></gpu_power_readings>"
        "<module_power_readings><power_draw>N/A</power_draw></module_power_readings></gpu>"
    )


def query_gpu(_, gpu, watts):
    return (
        f"GPU 00000000:0{gpu}:00.0\n    Power Readings\n        Power Draw        : {watts}.00 W\n"
        "        Power Limit       : 300.00 W\n    Power Samples\n        Avg               : 77.00 W"
    )


def table_gpu(_, gpu, watts):
    return (
        f"|   {gpu}  Tesla T4         On  | 00000000:0{gpu}:00.0 Off |        0 |\n"
        f"| N/A   40C    P0   {watts}W / 300W |   0MiB / 15360MiB |  9%  Default |"
    )


def dcgm_series(gpu, watts, pod, seconds):
    labels = {"__name__": "DCGM_FI_DEV_POWER_USAGE", "gpu": str(gpu), "UUID": f"GPU-{gpu}", "pod": pod}
    return {"metric": labels, "values": [[EPOCH + t, str(watts)] for t in seconds]}


def perf_rows(form):
    events = (("pkg", "100.00"), ("cores", "80.00"), ("ram", "50.00"))
    return polls(lambda t: "".join(form.format(t=t, event=e, j=j) + "\n" for e, j in events), seconds=range(1, 11))


PERF_SUMMARY = (
    " Performance counter stats for 'system wide':\n\n  {} Joules power/energy-pkg/\n\n  {} seconds time elapsed\n"
)
TEGRA = "RAM 519/7607MB (lfb 61x4MB) SWAP 0/3810MB (cached 0MB) CPU [0%@1728] GR3D_FREQ 0% cpu@48.9C "
TURBOSTAT = "Package\tCPU\tBusy%\tPkgWatt\tCorWatt\tRAMWatt\n-\t-\t1.0\t100.00\t80.00\t50.00\n0\t0\t1.0\t60.00\t9.00\t25.00\n0\t1\t1.0\n"
IPMI = "\n  Instantaneous power reading:   150 Watts\n  Maximum during sampling period:  400 Watts\n  IPMI timestamp:  {}\n"
CODECARBON = "timestamp,project_name,run_id,duration,emissions,emissions_rate,cpu_power,gpu_power,ram_power,cpu_energy,gpu_energy,ram_energy,energy_consumed,country_name,gpu_count,gpu_model,tracking_mode,pue\n"
POWERSTAT = (
    "Running for 10.0 seconds (10 samples at 1.0 second intervals).\n"
    "Power measurements will start in 0 seconds time.\n\n"
    "  Time    User  Nice   Sys  Idle    IO  Run Ctxt/s  IRQ/s  Watts{}\n{}"
    "-------- ----- ----- ----- ----- ----- ---- ------ ------ ------\n"
    " Average  12.0   0.0   1.0  87.0   0.0  2.0  900.0  400.0 150.00\n\n"
    "Summary:\nCPU: 150.00 Watts on average with standard deviation 0.00\n"
)


def codecarbon_row(second, run, seconds, pue=1.0):
    """Its energies are in kWh, times the PUE."""
    energies = ",".join(f"{watts * seconds * pue / 3.6e6:.10f}" for watts in (50, 100, 10, 160))
    when = at(second, "%Y-%m-%dT%H:%M:%S")
    return f"{when},train,run-{run},{seconds}.0,0.0001,0.00002,42.5,99.0,10.0,{energies},France,1,1 x Tesla T4,machine,{pue}\n"


def powermetrics_block(title, t, milliseconds, lines):
    return f"\n*** {title} system activity ({at(t, '%a %b %d %H:%M:%S %Y')} +0100) ({milliseconds}.00ms elapsed) ***\n\n{lines}"


APPLE = "*** Running tasks ***\n\n**** Processor usage ****\n\nCPU Power: 100000 mW\nGPU Power: 50000 mW\nANE Power: 0 mW\nCombined Power (CPU + GPU + ANE): 150000 mW\n\n**** GPU usage ****\n\nGPU Power: 50000 mW\n"
INTEL_MAC = "Intel energy model derived package power (CPUs+GT+SA): 150.00W\n"


def powerstat_log(domains="", watts=""):
    def row(t):
        return f"{at(t, '%H:%M:%S')}  12.0   0.0   1.0  87.0   0.0    2    900    400 150.00{watts}\n"

    return POWERSTAT.format(domains, polls(row, seconds=range(1, 11)))


def scaphandre_report(t):
    domains = [{"name": name, "consumption": watts * 1e6} for name, watts in (("core", 90), ("dram", 20))]
    return {
        "host": {"consumption": 150e6, "timestamp": EPOCH + t},
        "consumers": [{"exe": "python", "pid": 7, "consumption": 60e6, "timestamp": EPOCH + t}],
        "sockets": [{"id": 0, "consumption": 130e6, "domains": domains, "timestamp": EPOCH + t}],
    }


EVERY_SECOND = ("--interval", "1s")

# By name: the reader, the format that it reports, the text, and any options.
SAMPLES = {
    "smi-by-uuid": ("csv", "nvidia-smi-csv", rows(lambda t, g, w: f"{at(t)}.00{g}, GPU-{g}, {w}.00 W, [Not Supported]", "timestamp, uuid, power.draw [W], temperature.gpu\n")),
    "smi-by-bus": ("csv", "nvidia-smi-csv", rows(lambda t, g, w: f"{at(t)}.00{g}, 0x0{g}, {w}.00", "timestamp, pci.bus, power.draw [W]\n")),
    "smi-in-turn": ("csv", "nvidia-smi-csv", rows(lambda t, g, w: f"{at(t)}.00{3 * g}, {w}.00 W", "timestamp, power.draw [W]\n")),
    "smi-no-header": ("csv", "nvidia-smi-csv", rows(lambda t, g, w: f"{at(t)}.00{g}, {g}, {w}.00 W, 3 %")),
    "smi-shell-loop": ("csv", "nvidia-smi-csv", rows(lambda t, g, w: f"{g}, {w}.00 W", before=lambda t: date_line(t) + "index, power.draw [W]\n")),
    "xml": ("nvidia-smi-xml", "nvidia-smi-xml", rows(xml_gpu, before=lambda t: f'<?xml version="1.0" ?>\n<nvidia_smi_log>\n<timestamp>{date_line(t).strip()}</timestamp>\n')),
    "query": ("nvidia-smi-q", "nvidia-smi-q", rows(query_gpu, "\n==============NVSMI LOG==============\n", lambda t: "\nTimestamp      : " + date_line(t))),
    "table": ("nvidia-smi-table", "nvidia-smi-table", rows(table_gpu, before=lambda t: date_line(t) + "| NVIDIA-SMI 550.54  Driver Version: 550.54 |\n| Fan  Temp  Perf  Pwr:Usage/Cap | Memory-Usage | GPU-Util |\n")),
    "table-610": ("nvidia-smi-table", "nvidia-smi-table", rows(table_gpu, before=lambda t: date_line(t) + "| NVIDIA-SMI 610.43  KMD Version: 610.43 |\n| Fan  Temp  Perf  Pwr:Usage/Cap | Memory-Usage | GPU-Util |\n")),
    "dmon": ("nvidia-smi-dmon", "nvidia-smi-dmon", rows(lambda t, g, w: f" {at(t, '%Y%m%d   %H:%M:%S')}      {g}    {w}     40      -", "#Date       Time         gpu    pwr  gtemp  mtemp\n#YYYYMMDD   HH:MM:SS     Idx      W      C      C\n")),
    "dcgmi": ("dcgmi-dmon", "dcgmi-dmon", rows(lambda t, g, w: f"GPU {g}     {w}.000     {5000 + 1000 * w * t}\nGPU-I {g}   {w}.000    N/A", "#Entity   POWER      TOTEC\nID        W          mJ\n"), *EVERY_SECOND),
    "scrapes": ("prometheus-text", "prometheus-text", rows(lambda t, g, w: "\n".join(f'DCGM_FI_DEV_POWER_USAGE{{gpu="{g}",GPU_I_ID="{i}"}} {w}' for i in (1, 2)), before=lambda t: f"{EPOCH + t}\n# TYPE DCGM_FI_DEV_POWER_USAGE gauge\n")),
    "node-exporter": ("prometheus-text", "prometheus-text", polls(lambda t: "".join(f'node_rapl_{zone}_joules_total{{index="0"}} {7 + w * t} {(EPOCH + t) * 1000}\n' for zone, w in (("package", 100), ("core", 80), ("dram", 50))))),
    "query-range": ("json", "prometheus-json", json.dumps({"data": {"result": [dcgm_series(0, 100, "b", range(4, 11)), dcgm_series(0, 100, "a", range(6)), dcgm_series(1, 50, "", SECONDS)]}})),
    "rocm-json": ("json", "rocm-smi-json", polls(lambda t: date_line(t) + json.dumps({f"card{g}": {"Average Graphics Package Power (W)": f"{w}.0", "Max Graphics Package Power (W)": "290.0"} for g, w in GPUS}) + "\n")),
    "amd-json": ("json", "amd-smi-json", polls(lambda t: json.dumps([{"gpu": g, "timestamp": EPOCH + t, "power": {"socket_power": {"value": w, "unit": "W"}}} for g, w in GPUS], indent=1))),
    "redfish": ("json", "redfish", polls(lambda t: json.dumps({"@odata.id": "/Power", "PowerControl": [{"PowerConsumedWatts": 150, "PowerCapacityWatts": 900}]}) + "\n"), *EVERY_SECOND),
    "json-lines": ("json", "json", polls(lambda t: json.dumps({"time": EPOCH + t, "node_power_w": 150}) + "\n")),
    "rocm-csv": ("csv", "rocm-smi-csv", rows(lambda t, g, w: f"card{g},290.0,{w}.0", before=lambda t: "device,Max Graphics Package Power (W),Current Socket Graphics Package Power (W)\n"), *EVERY_SECOND),
    "amd-csv": ("csv", "amd-smi-csv", rows(lambda t, g, w: f"{EPOCH + t},{g},{w},ENABLED", "timestamp,gpu,socket_power,power_management\n")),
    "rocm-text": ("amd-text", "rocm-smi-text", rows(lambda t, g, w: f"GPU[{g}]\t\t: Average Graphics Package Power (W): {w}.0", before=date_line)),
    "rocm-table": ("amd-text", "rocm-smi-table", rows(lambda t, g, w: f"{g}  53.0c  {w}.0W  300Mhz  1200Mhz  0%  auto  290.0W", before=lambda t: date_line(t) + "GPU  Temp  AvgPwr  SCLK  MCLK  Fan  Perf  PwrCap\n")),
    "amd-monitor": ("amd-text", "amd-smi-monitor", rows(lambda t, g, w: f"  {g}  {w} W   45 °C", before=lambda t: "GPU  POWER  GPU_TEMP\n"), *EVERY_SECOND),
    "amd-text": ("amd-text", "amd-smi-text", rows(lambda t, g, w: f"GPU: {g}\n    TIMESTAMP: {EPOCH + t}\n    POWER:\n        SOCKET_POWER: {w} W")),
    "jetson-nano": ("tegrastats", "tegrastats", polls(lambda t: TEGRA + "POM_5V_IN 150000/2698 POM_5V_GPU 0/10 POM_5V_CPU 900/900\n"), *EVERY_SECOND),
    "jetson-agx-orin": ("tegrastats", "tegrastats", polls(lambda t: at(t, "%m-%d-%Y %H:%M:%S ") + TEGRA + "VDD_GPU_SOC 100000mW/1mW VDD_CPU_CV 0mW/1mW VIN_SYS_5V0 50000mW/1mW VDDQ_VDD2_1V8AO 700mW/1mW\n")),
    "turbostat": ("turbostat", "turbostat", "turbostat version 2023.03.17 - a tool\nCPUID(0): GenuineIntel 0x20 CPUID levels\nRAPL: 2097 sec. Joule Counter Range, at 125 Watts\n" + TURBOSTAT * 2, "--interval", "5s"),
    "turbostat-summary": ("turbostat", "turbostat", "Busy%\tPkgWatt\n" + "1.00\t150.00\n" * 10, *EVERY_SECOND),
    "turbostat-command": ("turbostat", "turbostat", "10.000000 sec\nCPU\tPkg_J\tCor_J\n-\t1500.00\t900.00\n0\t1500.00\t900.00\n"),
    "perf": ("perf-stat", "perf-stat", "#  time  counts unit events\n" + perf_rows("  {t}.000000000   {j} Joules power/energy-{event}/")),
    "perf-csv": ("perf-stat", "perf-stat", perf_rows("  {t}.000000000,{j},Joules,power/energy-{event}/,1000000000,100.00,,")),
    "perf-sockets": ("perf-stat", "perf-stat", perf_rows("  {t}.000000000 S0  1  {j} Joules power/energy-{event}/").replace(".", ",")),
    "perf-runs": ("perf-stat", "perf-stat", PERF_SUMMARY.format("1\u202f200,00", "8,000000000") + "$ ./again\ndone\n" + PERF_SUMMARY.format("300,00", "2,000000000")),
    "ipmitool": ("ipmi", "ipmi", polls(lambda t: IPMI.format(date_line(t)))),
    "ipmitool-shell-time": ("ipmi", "ipmi", polls(lambda t: date_line(t) + IPMI.format(date_line(0)))),
    "ipmitool-sdr": ("ipmi", "ipmi", polls(lambda t: f"{EPOCH + t}\nPS1 Input | 90 Watts | ok\nPwr Consumption | 150 Watts | ok\n")),
    "spl": ("mlperf-spl", "mlperf-spl", polls(lambda t: f"Time,{at(t, '%m-%d-%Y %H:%M:%S')}.000,Watts,150.000000,Volts,230.0,Amps,1.3,Mark,x\n")),
    "gpu-z": ("csv", "gpu-z", polls(lambda t: f"{at(t, '%Y-%m-%d %H:%M:%S')} ,   1410.0 ,   150.0 ,   90.0 ,\n", "        Date        , GPU Clock [MHz] , Board Power Draw [W] , GPU Chip Power Draw [W] ,\n")),
    "hwinfo": ("csv", "hwinfo", polls(lambda t: f"{at(t, '%d.%m.%Y;%H:%M:%S')},000;100,000;70,000;50,000;115,0;\n", 'Date;Time;"CPU Package Power [W]";"IA Cores Power [W]";"GPU Power [W]";"PL1 Power Limit [W]";\n') + ";;CPU [#0];CPU [#0];GPU [#0];CPU [#0];\n"),
    "power-gadget": ("csv", "intel-power-gadget", polls(lambda t: f"{at(t, '%H:%M:%S')}:000, {t + 1}.000, 150.000, {150 * (t + 1)}.000, 90.000, {90 * (t + 1)}.000\n", "System Time,Elapsed Time (sec),Processor Power_0(Watt),Cumulative Processor Energy_0(Joules),IA Power_0(Watt),Cumulative IA Energy_0(Joules)\n") + "\nTotal Elapsed Time (sec) = 11.0\n"),
    "zeus-power": ("csv", "zeus-power", polls(lambda t: f"{EPOCH + t}.25,100.0,50.0\n", "time,gpu0,gpu1\n")),
    "zeus-windows": ("csv", "zeus-windows", f"start_time,window_name,elapsed_time,gpu0_energy\n{EPOCH + 1},step,2,400\n{EPOCH},epoch,6,900\n{EPOCH + 60},epoch,4,600\n"),
    "pmt": ("csv", "pmt", polls(lambda t: f"{EPOCH + t}.000 150.000 140.000\n" + ('M 3.0 "mark"\n' if t == 3 else ""), "timestamp gpu_instant gpu_average\n")),
    "smart-plug": ("csv", "csv", polls(lambda t: f"{at(t, '%d.%m.%Y;%H:%M:%S')};230,1;0,70;150,0;12,345\n", "Date;Time;Voltage;Current;Power;Energy [kWh]\n", reversed(SECONDS))),
    "total-and-parts": ("csv", "csv", polls(lambda t: f"{t},{0 if t == 4 else 100},50,{50 if t == 4 else 150}\n", "time [s],gpu0 [W],gpu1 [W],total [W]\n")),
    "long-form": ("csv", "csv", rows(lambda t, g, w: f"{t},{g},{w}", "time_s,gpu_id,power_w\n")),
    "row-of-units": ("csv", "csv", polls(lambda t: f"{t * 1000}\t0.15\n", "Bench 4\nTime\tWall\nms\tkW\n")),
    "runs-codecarbon": ("csv", "codecarbon", CODECARBON + codecarbon_row(3, "a", 3) + codecarbon_row(6, "a", 6) + codecarbon_row(900, "b", 4, pue=1.5)),
    "runs-pyjoules": ("csv", "pyjoules", "timestamp;tag;duration;package_0;dram_0;core_0;nvidia_gpu_0\n" + "".join(f"{EPOCH + t}.0;{tag};{s}.0;{40e6 * s};{10e6 * s};{30e6 * s};{100000 * s}\n" for t, tag, s in ((0, "load", 4), (4, "train", 6)))),
    "runs-pyjoules-printed": ("pyjoules", "pyjoules", "".join(f"loss 0.5\nbegin timestamp : {EPOCH + t}.0; tag : f; duration : 2.0; package_0 : 100000000.0; core_0 : 80000000.0; nvidia_gpu_0 : 200000\n" for t in range(0, 15, 3))),
    "runs-sacct": ("csv", "sacct", "JobID|Elapsed|ConsumedEnergyRaw\n" + "".join(f"{job}{step}|00:00:0{s}|{150 * s}\n" for job, s in ((81, 6), (82, 1), (83, 3)) for step in ("", ".batch"))),
    "runs-start-end": ("csv", "csv", "job,start,end,energy_j\n" + "".join(f"j{t},{at(t)},{at(t + s)},{150 * s}\n" for t, s in ((0, 5), (60, 2), (120, 3)))),
    "runs-table": ("csv", "csv", "model,duration [s],energy [J]\nsmall,2.0,250.0\nlarge,5.0,850.0\ntiny,0.5,50.0\nmedium,2.5,350.0\n"),
    "powerjoular": ("csv", "powerjoular", polls(lambda t: f"{at(t, '%Y-%m-%d %H:%M:%S')},0.25,150.00,100.00,50.00\n", "Date,CPU Utilization,Total Power,CPU Power,GPU Power\n")),
    "powermetrics": ("powermetrics", "powermetrics", polls(lambda t: powermetrics_block("Sampled", t, 1000, APPLE), "Machine model: Mac14,2\n", range(1, 11)) + powermetrics_block("Summary", 10, 10000, APPLE)),
    "powermetrics-intel": ("powermetrics", "powermetrics", polls(lambda t: powermetrics_block("Sampled", t, 2000, INTEL_MAC), "Machine model: MacBookPro16,1\n", range(2, 11, 2))),
    "powerstat": ("powerstat", "powerstat", powerstat_log()),
    "powerstat-domains": ("powerstat", "powerstat", powerstat_log("  pkg-0   core   dram", " 130.00  90.00  20.00")),
    "scaphandre": ("json", "scaphandre", json.dumps([scaphandre_report(t) for t in SECONDS])),
}  # fmt: skip
PMON = "#Date   Time   gpu   pid  type  sm  mem  command\n#YYYYMMDD  HH:MM:SS  Idx  #  C/G  %  %  name\n" + polls(
    lambda t: "".join(
        f" {at(t, '%Y%m%d  %H:%M:%S')}  0  {pid}  C  {sm}  0  job{pid}\n" for pid, sm in ((11, 60), (12, 20))
    )
)

if __name__ == "__main__":
    seeds = [(name, reader, text) for name, (reader, _, text, *_) in SAMPLES.items()]
    for name, reader, text in [
        *seeds,
        ("pmon", "nvidia-smi-pmon", PMON),
        ("requests", "requests", "id,start,first_token,end,input_tokens,output_tokens,tenant\na,1,1.5,2.5,100,7,t\n"),
        ("regions", "regions", "name,start,end,device\na,1,2.5,gpu0\n"),
    ]:
        (folder := Path(sys.argv[1], reader)).mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
