import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.SafeModeAction;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.metrics2.lib.MutableCounterLong;

/**
 * Runs HDFS on loopback, with an active name node, a standby and two data nodes.
 *
 * <p>The arguments are a directory and the ports of the two name nodes. Each line of the standard input is a
 * command, which is answered by one line on the standard output. A command that fails ends the process.
 */
public final class MiniHdfs {
    private final MiniDFSCluster cluster;
    private int active;
    private MiniDFSCluster.DataNodeProperties stoppedDataNode;

    private MiniHdfs(File dir, int firstPort, int secondPort) throws Exception {
        Configuration conf = new Configuration();
        conf.set("dfs.heartbeat.interval", "1");
        conf.set("dfs.ha.tail-edits.period", "1");
        conf.set("dfs.namenode.safemode.extension", "0");
        conf.set("dfs.namenode.redundancy.considerLoad", "false");
        conf.set("ipc.client.connect.retry.interval", "100");
        conf.set("hadoop.security.key.provider.path", "jceks://file" + new File(dir, "keys.jceks"));
        MiniDFSNNTopology topology = new MiniDFSNNTopology().addNameservice(new MiniDFSNNTopology.NSConf("mini")
                .addNN(new MiniDFSNNTopology.NNConf("first").setIpcPort(firstPort))
                .addNN(new MiniDFSNNTopology.NNConf("second").setIpcPort(secondPort)));
        cluster = new MiniDFSCluster.Builder(conf, dir).nnTopology(topology).numDataNodes(2).build();
        cluster.transitionToActive(active);
        fs().setPermission(new Path("/"), new FsPermission((short) 0777));
    }

    public static void main(String[] args) {
        try {
            MiniHdfs hdfs = new MiniHdfs(new File(args[0]), Integer.parseInt(args[1]), Integer.parseInt(args[2]));
            BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                System.out.println(hdfs.run(line.split(" ")));
            }
        } catch (Exception | LinkageError e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }

    private DistributedFileSystem fs() throws Exception {
        return cluster.getFileSystem(active);
    }

    private String run(String[] words) throws Exception {
        switch (words[0]) {
            case "active-address":
                return "127.0.0.1:" + cluster.getNameNodePort(active);
            case "data-node-address":
                return "127.0.0.1:" + cluster.getDataNodes().get(0).getXferPort();
            case "data-node-rpc-address":
                return "127.0.0.1:" + cluster.getDataNodes().get(0).getIpcPort();
            case "web-address":
                return "127.0.0.1:" + cluster.getNameNode(active).getHttpAddress().getPort();
            case "kerberos-address":
                return "127.0.0.1:" + startServerThatDemandsKerberos().getPort();
            case "count-fsyncs":
                return Long.toString(countFsyncs());
            default:
                change(words);
                return "done";
        }
    }

    private void change(String[] words) throws Exception {
        switch (words[0]) {
            case "stop-name-node" -> cluster.shutdownNameNode(active);
            case "start-name-node" -> {
                cluster.restartNameNode(active, false);
                cluster.transitionToActive(active);
            }
            case "fail-over" -> {
                cluster.transitionToStandby(active);
                active = 1 - active;
                cluster.transitionToActive(active);
            }
            case "enter-safe-mode" -> fs().setSafeMode(SafeModeAction.ENTER);
            case "leave-safe-mode" -> fs().setSafeMode(SafeModeAction.LEAVE);
            case "stop-data-node" -> stoppedDataNode = cluster.stopDataNode(0);
            case "start-data-node" -> cluster.restartDataNode(stoppedDataNode, true);
            case "limit-bytes" -> fs().setQuota(new Path(words[1]), Long.MAX_VALUE, Long.parseLong(words[2]));
            case "erasure-code" -> fs().setErasureCodingPolicy(new Path(words[1]), "RS-6-3-1024k");
            case "encrypt" -> {
                KeyProvider keys = cluster.getNamesystem(active).getProvider();
                keys.createKey("key", new KeyProvider.Options(new Configuration()));
                keys.flush();
                fs().createEncryptionZone(new Path(words[1]), "key");
            }
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        }
    }

    /** Reads the data nodes' counter directly, because JMX shows it only after some seconds. */
    private long countFsyncs() throws ReflectiveOperationException {
        long sum = 0;
        for (DataNode node : cluster.getDataNodes()) {
            Field counter = node.getMetrics().getClass().getDeclaredField("fsyncCount");
            counter.setAccessible(true);
            sum += ((MutableCounterLong) counter.get(node.getMetrics())).value();
        }
        return sum;
    }

    /** Starts the RPC server that a name node uses. It needs no KDC to turn a simple login away. */
    private static Server startServerThatDemandsKerberos() throws Exception {
        Configuration conf = new Configuration();
        conf.set("hadoop.security.authentication", "kerberos");
        Server server = new Server("127.0.0.1", 0, LongWritable.class, 1, conf) {
            @Override
            public Writable call(RPC.RpcKind kind, String protocol, Writable request, long receiveTime) {
                throw new IllegalStateException("a client has logged in");
            }
        };
        server.start();
        return server;
    }
}
