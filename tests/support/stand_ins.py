"""Loopback stand-ins for cloud services. Each yields the environment variables or the address that reach it."""

import contextlib
import http.server
import json
import logging
import re
import threading
import traceback
from functools import partial
from urllib.parse import unquote, urlsplit

BUCKET = "bucket"


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 256


@contextlib.contextmanager
def serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    try:
        yield server.server_address[1]
    finally:
        server.shutdown()
        server.server_close()


@contextlib.contextmanager
def gcs_emulator():
    from gcp_storage_emulator.handlers.buckets import create_bucket
    from gcp_storage_emulator.server import RequestHandler
    from gcp_storage_emulator.storage import Storage

    class OneAtATime(http.server.HTTPServer):  # its storage is not made for threads
        request_queue_size = 256

    class WithEncoding(RequestHandler):
        """GCS names an object's encoding when it serves the stored bytes. The emulator leaves that out."""

        def send_response(self, status, *more):
            super().send_response(status, *more)
            if status < 300 and (found := re.match(r"/download/storage/v1/b/(.+?)/o/(.+?)\?", self.path)):
                about = storage.get_file_obj(found[1], unquote(found[2]))
                if "contentEncoding" in about:
                    self.send_header("Content-Encoding", about["contentEncoding"])

    storage = Storage(use_memory_fs=True)
    create_bucket(BUCKET, storage)
    with serving(OneAtATime(("127.0.0.1", 0), partial(WithEncoding, storage))) as port:
        yield {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}", "NO_GCE_CHECK": "true"}


class Moto:
    """moto's S3 server, with a record of the downloads and a hook that sees each request first."""

    def __init__(self):
        from moto.moto_server.werkzeug_app import create_backend_app

        self._app = create_backend_app("s3")
        self._one_at_a_time = threading.Lock()
        self.downloads = []  # (path, bytes)
        self.before = lambda environ: None

    def __call__(self, environ, start_response):
        if reply := self.before(environ):  # a status, or that with a body and the length that is claimed for it
            status, body, length = (reply, b"", 0) if isinstance(reply, str) else reply
            environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
            start_response(status, [("Content-Length", str(length))])
            return [body]
        with self._one_at_a_time:
            body = b"".join(self._app(environ, start_response))
        if environ["REQUEST_METHOD"] == "GET":
            self.downloads.append((environ["PATH_INFO"], len(body)))
        return [body]

    @contextlib.contextmanager
    def serving(self):
        import requests
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        with serving(make_server("127.0.0.1", 0, self, threaded=True)) as port:
            self.address = f"http://127.0.0.1:{port}"
            requests.put(f"{self.address}/{BUCKET}").raise_for_status()
            self.flags = [f"--s3_endpoint_url={self.address}", "--s3_region_name=us-east-1"]
            self.flags += ["--s3_access_key_id=test", "--s3_secret_access_key=test"]
            yield self


class FakeDataflow(http.server.BaseHTTPRequestHandler):
    """Dataflow's REST service: takes a job, and from then on reports the server's `states` and `messages`.

    If the server `runs_jobs`, the job's staged graph is run first, and those two say how that went.
    """

    @classmethod
    @contextlib.contextmanager
    def serving(cls):
        server = _Server(("127.0.0.1", 0), cls)
        server.jobs, server.updates, server.messages = [], [], []
        server.status, server.states = 200, ["JOB_STATE_DONE"]
        server.runs_jobs = False
        with serving(server) as port:
            server.flags = [f"--dataflow_endpoint=http://localhost:{port}", "--no_auth"]
            yield server

    def do_POST(self):
        self.server.jobs.append(job := self._body())
        if self.server.runs_jobs:
            self.server.states, self.server.messages = ["JOB_STATE_DONE"], []
            try:
                run_staged_graph(job["environment"]["sdkPipelineOptions"]["options"]["pipelineUrl"])
            except Exception:
                self.server.states, self.server.messages = ["JOB_STATE_FAILED"], [traceback.format_exc()]
        self._reply({"id": "job-1", "currentState": "JOB_STATE_PENDING"})

    def do_PUT(self):
        self.server.updates.append(self._body())
        self.server.states = ["JOB_STATE_CANCELLED"]
        self._reply({"id": "job-1"})

    def do_GET(self):
        if "/messages" in self.path:
            about = {"time": "2026-01-01T00:00:00Z", "messageImportance": "JOB_MESSAGE_ERROR"}
            self._reply({"jobMessages": [{"messageText": text, **about} for text in self.server.messages]})
        elif urlsplit(self.path).path.endswith("/jobs"):
            self._reply({"jobs": [{"id": "job-1", "name": job["name"]} for job in self.server.jobs]})
        else:
            states, name = self.server.states, self.server.jobs[-1]["name"]
            self._reply({"id": "job-1", "name": name, "currentState": states.pop(0) if len(states) > 1 else states[0]})

    def _body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _reply(self, content):
        refusal = {"error": {"code": self.server.status, "message": "The Dataflow API is not enabled"}}
        body = json.dumps(content if self.server.status == 200 else refusal).encode()
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def run_staged_graph(url):
    """What Dataflow does with the graph that a launcher staged, done by Beam's own runner in this process."""
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.portability.api import beam_runner_api_pb2
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner
    from apache_beam.transforms.environments import EmbeddedPythonEnvironment

    from augbeam.core.storage.locate import locate

    graph = beam_runner_api_pb2.Pipeline.FromString(locate(url).read())
    for environment in graph.components.environments.values():
        environment.CopyFrom(EmbeddedPythonEnvironment.default().to_runner_api(None))
    return FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))


@contextlib.contextmanager
def dask_cluster():
    """A real scheduler and two worker processes, each with a nanny that replaces it if it dies."""
    import distributed

    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as cluster:
        cluster.flags = ["--runner=DaskRunner", f"--dask_client_address={cluster.scheduler_address}"]
        yield cluster
