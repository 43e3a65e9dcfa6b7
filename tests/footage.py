"""Small videos, image folders and streams for the tests of reading, writing and the command line."""

import contextlib
import http.server
import threading

import cv2
import numpy as np

from cvdeeptrack.video.scene import Scene

SCENE = Scene(160, 120, 32, length=30, occluder=False)
BOX = ",".join(f"{value:.2f}" for value in SCENE.boxes[0])


def numbered_frames(count, width=64, height=48):
    """Flat frames whose brightness tells their position, even after compression."""
    return [np.full((height, width, 3), 4 * index, np.uint8) for index in range(count)]


def numbers_of(frames):
    return [round(float(frame.mean()) / 4) for frame in frames]


def write_video(path, frames, fps=30):
    frames = list(frames)
    codec = cv2.VideoWriter.fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def write_images(folder, frames, name="{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames):
        path = folder / name.format(index)
        path.write_bytes(cv2.imencode(path.suffix, frame)[1].tobytes())
    return folder


def read_video(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


@contextlib.contextmanager
def serve_camera(frames, interval=0.0, then_hang=False):
    """The URL of an MJPEG camera on this machine, which sends `frames` and then closes or goes silent."""
    finished = threading.Event()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                for frame in frames:
                    jpeg = cv2.imencode(".jpg", frame)[1].tobytes()
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                    self.wfile.write(head + jpeg + b"\r\n")
                    if finished.wait(interval):
                        break
            if then_hang:
                finished.wait()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/camera"
        finally:
            finished.set()
            server.shutdown()
