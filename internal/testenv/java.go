package testenv

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	oldestJava   = 17
	condaJava    = "21"
	condaMaven   = "3.9"
	copyJarsGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
)

var javaVersion = regexp.MustCompile(`version "(\d+)`)

// Java returns the path of a java of version 17 or later: the one on PATH, or
// else one that it installs.
func Java(ctx context.Context) (string, error) {
	if java, err := exec.LookPath("java"); err == nil && recentJava(ctx, java) {
		return java, nil
	}
	bin, err := conda(ctx, "openjdk", condaJava)
	return filepath.Join(bin, "java"), err
}

func recentJava(ctx context.Context, java string) bool {
	out, err := exec.CommandContext(ctx, java, "-version").CombinedOutput()
	match := javaVersion.FindSubmatch(out)
	if err != nil || match == nil {
		return false
	}
	major, err := strconv.Atoi(string(match[1]))
	return err == nil && major >= oldestJava
}

// ClassPath installs Maven artifacts, each given as group:artifact:version,
// with all that they need to run, and returns the value for java's -cp. The
// name labels their folder in the cache. One that ends in :import only fixes the others' versions.
func ClassPath(ctx context.Context, name string, artifacts ...string) (string, error) {
	pom, err := pomFor(artifacts)
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(pom)
	dir, err := cached(ctx, fmt.Sprintf("%s-%x", name, digest[:4]), func(dir string) error {
		mvn, err := maven(ctx)
		if err != nil {
			return err
		}
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o644); err != nil {
			return err
		}
		mvn.dir = dir
		mvn.args = []string{"--quiet", "--batch-mode", copyJarsGoal, "-DincludeScope=runtime", "-DoutputDirectory=lib"}
		return mvn.run(ctx)
	})
	return filepath.Join(dir, "lib", "*"), err
}

// maven returns the mvn on PATH, or else one that it installs.
func maven(ctx context.Context) (command, error) {
	if mvn, err := exec.LookPath("mvn"); err == nil {
		return command{path: mvn}, nil
	}
	bin, err := conda(ctx, "maven", condaMaven)
	// The package brings a JDK along.
	javaHome := filepath.Join(bin, "..", "lib", "jvm")
	return command{path: filepath.Join(bin, "mvn"), env: []string{"JAVA_HOME=" + javaHome}}, err
}

func pomFor(artifacts []string) ([]byte, error) {
	pom := []byte("<project><modelVersion>4.0.0</modelVersion>\n" +
		"<groupId>cdc</groupId><artifactId>testenv</artifactId><version>1</version>\n<dependencies>\n")
	var management string
	for _, artifact := range artifacts {
		coordinates, imported := strings.CutSuffix(artifact, ":import")
		parts := strings.Split(coordinates, ":")
		if len(parts) != 3 {
			return nil, fmt.Errorf("artifact %q is not of the form group:artifact:version", artifact)
		}
		dependency := fmt.Sprintf("<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>", parts[0], parts[1], parts[2])
		if imported {
			management = "<dependencyManagement><dependencies>" + dependency + "<type>pom</type><scope>import</scope></dependency></dependencies></dependencyManagement>"
		} else {
			pom = append(pom, dependency+"</dependency>\n"...)
		}
	}
	return append(pom, "</dependencies>"+management+"</project>\n"...), nil
}

// brokerJVM returns what runs the main class of RocketMQ or Pulsar, which reach into the JDK.
func brokerJVM(ctx context.Context, s *Server, artifacts ...string) (func(args ...string) command, error) {
	java, err := Java(ctx)
	if err != nil {
		return nil, err
	}
	classPath, err := ClassPath(ctx, s.name, artifacts...)
	options := []string{"-Xmx1g", "-XX:MaxDirectMemorySize=1g", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Duser.home=" + s.scratch.dir, "-cp", classPath,
		"--add-opens=java.management/sun.management=ALL-UNNAMED"}
	for name := range strings.FieldsSeq("java.nio java.lang java.io java.util.zip sun.nio.ch sun.net jdk.internal.ref jdk.internal.platform") {
		options = append(options, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	return func(args ...string) command {
		return command{path: java, args: slices.Concat(options, args), dir: s.scratch.dir, env: []string{"ROCKETMQ_HOME=" + s.scratch.dir}}
	}, err
}
