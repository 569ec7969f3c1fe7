"""Keeps OpenCV on one thread while pixels are worked on."""

import threading

import cv2


class _OneThread:
    """Frames are spread over the cores already. OpenCV's own threads are off while any draw runs, and only then."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = self._before = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._running:
                self._before = cv2.getNumThreads()
                cv2.setNumThreads(1)
            self._running += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._running -= 1
            if not self._running:
                cv2.setNumThreads(self._before)


one_thread = _OneThread()
