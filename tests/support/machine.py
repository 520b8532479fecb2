"""A stand-in sys/ tree, with a thread that keeps its counters moving."""

import json
import os
import struct
import threading
import time

from harness import add_zone, replace_text, truewatt

AMD_LAYOUTS = {3: (120, 22, 24, 96), 4: (288, 10, 24, 232), 5: (360, 10, 88, 304), 6: (1664, 10, 16, 256)}
AMD_LAYOUTS |= {7: (2208, 10, 24, 288), 8: (3872, 10, 24, 288)}


def amd_table(content, watts, joules, seconds):
    ticks, stamp = round(joules * 65536), round((seconds + 777) * 1e8)
    if content == 9:
        fields = [(0, 2, "3H", 40, 41, 42), (3, 2, "H", watts), (7, 6, "Q", ticks), (20, 0, "3B", 1, 2, 3)]
        body = b"".join(
            struct.pack(f"<Q{form}", len(values) | key << 10 | kind << 20, *values)
            for key, kind, form, *values in [*fields, (32, 6, "Q", stamp)]
        )
        return struct.pack("<HBBI", 8 + len(body), 1, 9, 5) + body
    size, *offsets = AMD_LAYOUTS.get(content, AMD_LAYOUTS[4])
    table = bytearray(b"\xff" * size)
    struct.pack_into("<HBB", table, 0, size, 1, content)
    for form, offset, value in zip("HQQ", offsets, (watts, ticks, stamp)):
        struct.pack_into("<" + form, table, offset, value)
    return bytes(table)


class Machine:
    def __init__(self, root):
        self.root, self.start = root, time.monotonic()
        self.updates, self.stop = [], threading.Event()
        self.thread = threading.Thread(target=self.keep_moving)
        self.thread.start()

    def keep_moving(self):
        while not self.stop.wait(0.002):
            for update in list(self.updates):
                update(time.monotonic() - self.start)

    def close(self):
        self.stop.set()
        self.thread.join()

    def files(self, folder, **contents):
        folder = self.root / folder
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            replace_text(folder / name, f"{content}\n")
        return folder

    def moving(self, path, content_at):
        def update(seconds):
            content = content_at(seconds)
            draft = path.with_name("draft")
            draft.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
            os.replace(draft, path)

        update(time.monotonic() - self.start)
        self.updates.append(update)

    def zone(self, folder, name, watts, most=262143328850):
        self.moving(add_zone(self.root, folder, name, most), lambda t: int(watts * 1e6 * t) % (most + 1))

    def hwmon(self, name, inner="", **files):
        chips = self.files("sys/class/hwmon")
        return self.files(chips / f"hwmon{len(list(chips.iterdir()))}" / inner, name=name, **files)

    def pci_card(self, address, vendor, **files):
        card = self.files(f"sys/devices/pci0000:00/{address}", vendor=vendor, **{"class": "0x030200"}, **files)
        cards = self.files("sys/class/drm")
        (self.files(cards / f"card{len(list(cards.iterdir()))}") / "device").symlink_to(card)
        (self.files("sys/bus/pci/devices") / address).symlink_to(card)
        return card

    def amd_gpu(self, address, device, content, joules_at, watts=300, **files):
        card = self.pci_card(address, "0x1002", device=device, gpu_busy_percent=0, **files)
        self.files(card / "hwmon/hwmon0", name="amdgpu", temp2_input=48000, temp3_input=51000, freq1_input=1700000000)
        if joules_at is None:
            (card / "gpu_metrics").write_bytes(amd_table(content, 0, 0, 0))
        else:
            self.moving(card / "gpu_metrics", lambda t: amd_table(content, watts, joules_at(t), t))
        return card

    def cray(self, joules_at):
        """Ten updates a second, with the times of their measuring."""
        folder, epoch = self.files("sys/cray/pm_counters", freshness=0), time.time() - time.monotonic() + self.start
        shown = [-1]

        def update(seconds):
            if shown[0] != (tick := int(seconds * 10)):
                shown[0] = tick
                for name, joules in joules_at(tick / 10).items():
                    replace_text(folder / name, f"{int(joules)} J {int((epoch + tick / 10) * 1e6)} us\n")
                replace_text(folder / "freshness", f"{tick}\n")

        update(time.monotonic() - self.start)
        self.updates.append(update)


def measure(seconds, *options):
    done = truewatt("run", "--json", "-", *options, "--", "sleep", seconds)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def counted(result):
    return {device["id"] for device in result["devices"] if device["in_total"]}


def watts(result):
    return {device["id"]: device["mean_w"] for device in result["devices"]}
