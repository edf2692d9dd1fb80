"""As much of the Hub as its client needs to push and pull, on the loopback address."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import yaml


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos = {}
        self.private = {}
        self.private_by_default = False  # as an organisation may choose
        self.gated = set()


def digest(content):
    return hashlib.sha1(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def revision(self, repo):
        return digest(b"".join(self.server.repos[repo].values()))

    def do_POST(self):
        body, path = self.rfile.read(int(self.headers["Content-Length"])), urlparse(self.path).path
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request.get('organization') or 'me'}/{request['name']}"
            self.server.repos.setdefault(repo, {})
            asked = request.get("private", {"private": True, "public": False}.get(request.get("visibility")))
            self.server.private.setdefault(repo, self.server.private_by_default if asked is None else asked)
            return self.reply({"url": f"{self.server.url}/{repo}"})
        if path == "/api/validate-yaml":
            yaml.safe_load(json.loads(body)["content"].split("---\n")[1])
            return self.reply({})
        repo, action = re.fullmatch(r"/api/models/(.+)/(preupload|commit)/main", path).groups()
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.reply({"files": [{**file, "uploadMode": "regular", "shouldIgnore": False} for file in files]})
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "file":
                self.server.repos[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del self.server.repos[repo][line["value"]["path"]]
        commit = self.revision(repo)
        self.reply({"commitUrl": f"{self.server.url}/{repo}/commit/{commit}", "commitOid": commit})

    def do_GET(self):
        found = re.fullmatch(
            r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/[^/]+/?(.*))?", unquote(urlparse(self.path).path)
        )
        if not found or found[1] not in self.server.repos:
            return self.reply({}, 404, X_Error_Code="RepoNotFound")
        repo, action, name = found.groups()
        if repo in self.server.gated and action == "resolve":
            return self.reply({}, 403, X_Error_Code="GatedRepo")
        files, commit = self.server.repos[repo], self.revision(repo)
        if name and name not in files:
            return self.reply({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        if action == "resolve":
            return self.reply(files[name], X_Repo_Commit=commit, ETag=f'"{digest(files[name])}"')
        if action == "tree":
            return self.reply([{"type": "file", "path": n, "size": len(c), "oid": digest(c)} for n, c in files.items()])
        about = {"id": repo, "sha": commit, "tags": [], "private": self.server.private.get(repo, False)}
        self.reply({**about, "siblings": [{"rfilename": name} for name in files]})

    do_HEAD = do_GET
