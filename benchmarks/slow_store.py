"""Times a job on a loopback S3 stand-in, with and without a delay on each request, and counts what it fetches.

    python benchmarks/slow_store.py JOB.yaml FOLDER_OF_RECORDS [Beam's flags]

The stand-in keeps objects in memory and does next to nothing, so that its own work does not hide the delay.
"""

import collections
import http.server
import re
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

DELAY = 0.030


class Store(http.server.ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, objects: dict[str, bytes], delay: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.delay = objects, delay
        self.parts = collections.defaultdict(dict)
        self.sent = []  # for each reply, whether it is of the input, and its length


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self) -> None:
        time.sleep(self.server.delay)
        url = urlsplit(self.path)
        key, query = unquote(url.path).removeprefix("/bucket/"), parse_qs(url.query, keep_blank_values=True)
        status, reply = self.answer(key, query, self.rfile.read(int(self.headers.get("Content-Length", 0))))
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.send_header("ETag", '"0"')
        self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        self.end_headers()
        self.server.sent.append((key.startswith("in/"), self.wfile.write(b"" if self.command == "HEAD" else reply)))

    do_GET = do_HEAD = do_PUT = do_POST = handle_any

    def answer(self, key: str, query: dict[str, list[str]], body: bytes) -> tuple[int, bytes | memoryview]:
        objects, parts, xml = self.server.objects, self.server.parts, ""
        if "list-type" in query:
            about = '<ETag>"0"</ETag><LastModified>2026-01-01T00:00:00Z</LastModified>'
            for name, data in list(objects.items()):
                if name.startswith(query["prefix"][0]):
                    xml += f"<Contents><Key>{name}</Key><Size>{len(data)}</Size>{about}</Contents>"
        elif "delete" in query:
            for name in re.findall("<Key>(.*?)</Key>", body.decode()):
                objects.pop(name, None)
        elif "uploads" in query:
            xml = f"<UploadId>{uuid.uuid4()}</UploadId>"
        elif "partNumber" in query:
            parts[query["uploadId"][0]][int(query["partNumber"][0])] = body
        elif "uploadId" in query:
            objects[key] = b"".join(part for _, part in sorted(parts.pop(query["uploadId"][0]).items()))
        elif self.command == "PUT":
            source = self.headers.get("x-amz-copy-source")
            objects[key] = objects[unquote(source).removeprefix("bucket/")] if source else body
        elif key not in objects:
            return 404, b""
        else:
            start, last = re.findall(r"\d+", self.headers.get("Range", "")) or (0, len(objects[key]))
            return 200, memoryview(objects[key])[int(start) : int(last) + 1]
        return 200, f"<Result>{xml}</Result>".encode()

    def log_message(self, *_: object) -> None:
        pass


def main(job: str, folder: str, *flags: str) -> None:
    records = {f"in/{file.name}": file.read_bytes() for file in Path(folder).iterdir()}
    size = sum(map(len, records.values()))
    for delay in (0, DELAY):
        with Store(dict(records), delay) as store:
            threading.Thread(target=store.serve_forever, daemon=True).start()
            command = [
                sys.executable,
                "-m",
                "augbeam",
                "run",
                job,
                "--input=s3://bucket/in",
                "--output=s3://bucket/out",
            ]
            command += [f"--s3_endpoint_url=http://127.0.0.1:{store.server_port}", "--s3_region_name=us-east-1"]
            command += ["--s3_access_key_id=none", "--s3_secret_access_key=none", *flags]
            start = time.perf_counter()
            result = subprocess.run(command, capture_output=True, text=True)
            seconds = time.perf_counter() - start
            store.shutdown()
        if result.returncode:
            sys.exit(result.stderr)
        of_input, of_work = (sum(length for is_input, length in store.sent if is_input == x) for x in (True, False))
        written = sum(len(data) for key, data in store.objects.items() if key.startswith("out/"))
        print(
            f"{delay * 1000:2.0f} ms a request: {seconds:.1f} s, {len(store.sent):,} requests. Fetched: the input "
            f"{of_input / size:.2f} times, and work files of {of_work / written:.2f} times the output "
            f"({of_work / size:.2f} times the input)."
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
